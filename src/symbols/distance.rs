//! How far an address is into its function.

use super::demangle;

#[derive(Clone)]
pub struct Distance {
    /// Such as `.cold`, if it is from the start of a piece that goes by its function's name.
    pub piece: String,
    pub bytes: u64,
}

impl Distance {
    pub(super) fn new(symbol: &[u8], start: u64, address: u64) -> Option<Self> {
        let piece = demangle::clone_suffix(&String::from_utf8_lossy(symbol)).to_owned();
        Some(Self { piece, bytes: address.checked_sub(start)? })
    }
}
