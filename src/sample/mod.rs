//! Samples and the records that make sense of them, as plain data. No layout in bytes is known here.

pub mod attr;
mod frame;
pub mod names;
mod record;
mod run;
mod stats;

pub use attr::EventDescription;
pub use frame::*;
pub use record::*;
pub use run::*;
pub use stats::*;
