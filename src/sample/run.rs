//! What was profiled, and how it ended. Recordings store these types as they are declared.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The profiled run as a whole. Times are nanoseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub command: Vec<String>,
    pub wall_time: u64,
    /// User and system time; unknown unless the recording is of the whole command and nothing else.
    pub cpu_times: Option<(u64, u64)>,
    /// How many times the command was run. The times are of all together.
    pub repeats: u32,
    /// `None` unless it was a command that was profiled, and that has ended.
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exited(u8),
    /// By the signal of this name, since the numbers differ between systems.
    Killed(String),
}

impl Ending {
    /// Being interrupted is how the profile of a server ends.
    pub fn is_failure(&self) -> bool {
        match self {
            Self::Exited(code) => *code != 0,
            Self::Killed(signal) => !["SIGINT", "SIGTERM"].contains(&&**signal),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Killed(signal) => write!(f, "was ended by {signal}"),
        }
    }
}
