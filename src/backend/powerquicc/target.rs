//! The chip to be measured, from what the user said and what the device tree shows.

use std::fs;
use std::path::{Path, PathBuf};

use super::device_tree::{self, Soc};
use crate::backend::DeviceCaveat;

/// The chip for which every code in the table is confirmed.
const DEFAULT_CHIP: &str = "mpc8540";

pub struct Target {
    pub device: Option<PathBuf>,
    pub soc: Option<Soc>,
    /// Whose event names apply.
    pub chip: String,
    /// Why that chip's names may not be the right ones.
    pub doubt: Option<DeviceCaveat>,
}

impl Target {
    pub fn detect(device: Option<&Path>, model: Option<&str>) -> Self {
        // What is in a file has nothing to do with the chip that we run on.
        let is_file = device.is_some_and(|path| fs::metadata(path).is_ok_and(|it| it.is_file()));
        let soc = device_tree::find_soc(Path::new(device_tree::ROOT)).filter(|_| !is_file);
        let detected = soc.as_ref().map(|soc| &*soc.chip);
        let doubt = match (model, detected) {
            (None, None) => Some(DeviceCaveat::ChipAssumed(DEFAULT_CHIP)),
            (Some(model), Some(detected)) if model != detected => {
                Some(DeviceCaveat::OtherChip { named: model.into(), detected: detected.into() })
            }
            _ => None,
        };
        let chip = model.or(detected).unwrap_or(DEFAULT_CHIP).to_owned();
        Self { device: device.map(Path::to_owned), soc, chip, doubt }
    }
}
