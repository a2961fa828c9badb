//! Decides where to probe a process in order to see each call of some functions begin and end.

mod body;
mod image;
mod instructions;
mod module;
mod placement;
mod planner;
mod remarks;
mod selector;

pub use image::{FunctionId, Image, MAX_PROBES, Probe, Role};
pub use placement::Obstacle;
pub use planner::{Planner, Target};
pub use remarks::{FunctionRemarks, InlinedEverywhere};
pub use selector::Selector;
