//! The calls of some functions: as tables, or as JSON.

mod json;
pub mod notes;
mod tables;

pub use json::write as write_document;
pub use tables::write as write_tables;

use crate::measure::calls::Calls;
use crate::measure::stat::budget::Check;

pub struct Measurement<'m> {
    pub calls: &'m Calls,
    /// Empty if there was none.
    pub command: Vec<String>,
    /// In words, unless it is the command.
    pub subject: Option<String>,
    pub checks: &'m [Check],
}
