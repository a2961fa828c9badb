//! The error that blames the request rather than the machine.

/// What was asked for cannot be meant as typed. It ends the program with the status for bad usage.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// Returns early with a [`UsageError`].
macro_rules! bad_usage {
    ($($message:tt)*) => {
        return Err($crate::usage::UsageError(format!($($message)*)).into())
    };
}
pub(crate) use bad_usage;
