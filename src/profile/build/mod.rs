//! How samples become a profile, from recordings or from a running sampler.

mod branches;
mod buckets;
mod build_ids;
mod events;
mod feed;
mod folder;
mod live;
mod load;
mod loader;
mod locations;
pub mod name_cache;
mod parallelism;
mod stack_cache;
mod tracepoints;

pub use buckets::Grain;
pub use live::Live;
pub use load::{Input, LoadOptions, load};
