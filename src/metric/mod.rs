//! Figures that are worked out from counts: IPC, miss rates, and the shares of top-down analysis.
//!
//! `metrics.tsv` and `topdown.tsv` define them, and `formulas.tsv` has what differs between cores.

pub mod catalog;
mod definition;
pub mod derived;
mod figure;
mod formula;
mod grouping;
mod selection;

pub use definition::{Definition, Unit};
pub use figure::{Advice, Figure, Gap};
pub use selection::{Metrics, Wanted};
