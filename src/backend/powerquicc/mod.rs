//! The powerquicc backend.

use std::path::Path;

use anyhow::{Result, bail};

use super::Backend;

pub const MODEL_NAMES: &[&str] = &["mpc8540", "mpc8555"];

pub fn backend(_device: Option<&Path>, _model: Option<&str>) -> Result<Box<dyn Backend>> {
    bail!("this backend is not implemented")
}
