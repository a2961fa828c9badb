//! Samples and the records that make sense of them, as plain data. No layout in bytes is known here.

pub mod attr;
mod frame;
mod inspection;
pub mod names;
mod record;
mod run;
mod stats;
pub mod wait;

pub use attr::EventDescription;
pub use frame::*;
pub use inspection::*;
pub use record::*;
pub use run::*;
pub use stats::*;
