//! The powerquicc backend: at a desk, against a model of the chip, and in an emulated board.

mod bench;
mod board;
mod counting;
mod desk;
mod fixture;
mod guest;
mod latency;
mod model;
mod region;
mod rules;
mod sampling;
