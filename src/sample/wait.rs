//! What a wait was for, and who ended it.

use serde::{Deserialize, Serialize};

/// The cause of time for which a thread could have run.
pub const CPU_QUEUE: &str = "CPU queue";
/// The first word of the cause of a wait for a futex, until the names of its stack tell more.
pub const LOCK: &str = "lock";
/// Stands for the peer of a socket that is on the server's side, as in `recv tcp * to :5432`.
pub const ANY_CLIENT: &str = "* to ";

/// A recording stores this as it is declared. What a later version adds must follow it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    /// A verb, and its object if that is known: `fsync wal/0001`. Empty if neither is.
    pub cause: String,
    /// How many waits the sample stands for. It is 0 for a later piece of a long one.
    pub count: u64,
    /// Of this wait so far.
    pub length: u64,
    pub waker: Option<Waker>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waker {
    /// Its name and its id, or `[interrupt]`.
    pub thread: String,
    pub pid: i32,
    /// Its innermost user frames.
    pub addresses: Vec<u64>,
}

/// What a thread was blocked in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blockage {
    pub verb: String,
    pub object: Option<Object>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Named(String),
    Futex(u64),
}
