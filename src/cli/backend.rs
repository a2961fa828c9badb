//! The arguments that choose the counters.

use std::path::PathBuf;

use clap::builder::PossibleValue;
use clap::{Args, ValueEnum, ValueHint};

use super::values::Offering;
use crate::backend::{Kind, Selection};

const HEADING: &str = "Hardware";

#[derive(Debug, Args)]
pub struct BackendArgs {
    /// The counter interface to use [default: the one for --cpu-model, or else this system's]
    #[arg(long, ignore_case = true, help_heading = HEADING, hide_short_help = true)]
    backend: Option<Kind>,

    /// The device file for the dev-perfmon or powerquicc backend [default: detected]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath, help_heading = HEADING, hide_short_help = true)]
    device: Option<PathBuf>,

    /// The chip whose events and counters to assume [default: detected]
    ///
    /// For dev-perfmon: p5, p5mmx, ppro, pii, piii, pm or k7. For powerquicc: mpc8540 or mpc8555.
    /// Listing events and --dry-run work for any of them on any machine, and also for the CPUs that
    /// have top-down formulas, such as skylake, icelake, sapphirerapids, alderlake, zen4 and
    /// neoverse-v2.
    #[arg(long, value_name = "MODEL", value_parser = Offering(Selection::cpu_models(), model), hide_possible_values = true, help_heading = HEADING, hide_short_help = true)]
    cpu_model: Option<String>,
}

impl BackendArgs {
    pub fn selection(&self) -> Selection {
        Selection {
            kind: self.backend,
            device: self.device.clone(),
            cpu_model: self.cpu_model.clone(),
        }
    }
}

/// Whether there is such a model is for the backends to say.
pub(super) fn model(text: &str) -> Result<String, String> {
    Ok(text.trim().to_lowercase())
}

impl ValueEnum for Kind {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let value = PossibleValue::new(self.name());
        Some(match self {
            Self::PerfEvent => value.alias("perf_event"),
            Self::DevPerfmon => value.alias("dev_perfmon"),
            Self::PowerQuicc => value,
        })
    }
}
