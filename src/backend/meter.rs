//! Counting over spans of our own code, rather than over a command.

use anyhow::Result;

use super::Caveat;

#[derive(Clone)]
pub struct MeteredEvent {
    /// As the user typed it.
    pub name: String,
    /// The same, with `:u` where that was imposed.
    pub label: String,
    /// Empty for plain occurrences.
    pub unit: String,
    /// What one tick of the counter is in `unit`.
    pub scale: f64,
}

/// Open counters. Each span costs them the same work, so that the cost can be calibrated.
pub trait Meter {
    fn events(&self) -> &[MeteredEvent];

    /// Starts a span, and forgets any that was not ended.
    fn begin(&mut self) -> Result<()>;

    /// Each event's ticks since [`Self::begin`], if it had a counter throughout.
    fn end(&mut self) -> Result<Vec<Option<u64>>>;

    fn caveats(&self) -> Vec<Caveat>;
}
