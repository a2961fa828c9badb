//! The dev_perfmon backend.

use std::path::Path;

use anyhow::{Result, bail};

use super::Backend;

pub const MODEL_NAMES: &[&str] = &["p5", "p5mmx", "ppro", "pii", "piii", "pm", "k7"];

pub fn backend(_device: Option<&Path>, _model: Option<&str>) -> Result<Box<dyn Backend>> {
    bail!("this backend is not implemented")
}
