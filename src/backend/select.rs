//! Chooses the backend.

use std::path::PathBuf;

use anyhow::Result;

#[cfg(target_os = "linux")]
use super::perf_event::{self, PerfEvent};
use super::{Backend, dev_perfmon, powerquicc};
use crate::event::generic::normalise;
use crate::event::guess;
use crate::usage::bad_usage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    PerfEvent,
    DevPerfmon,
    PowerQuicc,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::PerfEvent, Self::DevPerfmon, Self::PowerQuicc];

    pub fn name(self) -> &'static str {
        match self {
            Self::PerfEvent => "perf-event",
            Self::DevPerfmon => "dev-perfmon",
            Self::PowerQuicc => "powerquicc",
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|kind| kind.name() == normalise(name)) {
            Some(kind) => Ok(kind),
            None => bad_usage!(
                "unknown backend '{name}'; the backends are {}",
                Self::ALL.map(Self::name).join(", ")
            ),
        }
    }
}

/// What the user said about the hardware. The rest is detected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub kind: Option<Kind>,
    pub device: Option<PathBuf>,
    /// In lower case.
    pub cpu_model: Option<String>,
}

impl Selection {
    pub fn cpu_models() -> Vec<&'static str> {
        [&*perf_event_models(), dev_perfmon::MODEL_NAMES, powerquicc::MODEL_NAMES].concat()
    }

    /// This opens no device.
    pub fn backend(&self) -> Result<Box<dyn Backend>> {
        if self.cpu_model.is_some() && self.kind()? == Kind::PerfEvent {
            let of_this_machine = Self { cpu_model: None, ..self.clone() }.backend()?;
            match of_this_machine.core_kinds() {
                Err(why) => bad_usage!("with --cpu-model, add --dry-run: {why}"),
                Ok(_) => bad_usage!(
                    "perf events count on this machine's own CPU; add --dry-run, or leave out --cpu-model"
                ),
            }
        }
        self.backend_to_describe()
    }

    /// For listing events and for dry runs, which work for any model.
    pub fn backend_to_describe(&self) -> Result<Box<dyn Backend>> {
        let (device, model) = (self.device.as_deref(), self.cpu_model.as_deref());
        match self.kind()? {
            Kind::DevPerfmon => dev_perfmon::backend(device, model),
            Kind::PowerQuicc => powerquicc::backend(device, model),
            Kind::PerfEvent if device.is_some() => {
                bad_usage!(
                    "perf events use no device; name the backend that it is for, dev-perfmon or powerquicc"
                )
            }
            #[cfg(target_os = "linux")]
            Kind::PerfEvent => Ok(Box::new(match model.and_then(perf_event::models::named) {
                Some(model) => PerfEvent::new().assuming(model),
                None => PerfEvent::new(),
            })),
            #[cfg(not(target_os = "linux"))]
            Kind::PerfEvent => anyhow::bail!("perf events exist only on Linux"),
        }
    }

    pub fn kind(&self) -> Result<Kind> {
        let by_model = match self.cpu_model.as_deref() {
            None => None,
            Some(model) if dev_perfmon::MODEL_NAMES.contains(&model) => Some(Kind::DevPerfmon),
            Some(model) if powerquicc::MODEL_NAMES.contains(&model) => Some(Kind::PowerQuicc),
            Some(model) if perf_event_models().contains(&model) => Some(Kind::PerfEvent),
            Some(model) => {
                let all = Self::cpu_models();
                let advice =
                    guess(model, &all).unwrap_or_else(|| format!("there are {}", all.join(", ")));
                bad_usage!("unknown CPU model '{model}'; {advice}")
            }
        };
        match (self.kind, by_model) {
            (Some(named), Some(implied)) if named != implied => {
                bad_usage!(
                    "that CPU model belongs to another backend; the model alone is enough to choose it"
                )
            }
            (Some(kind), _) | (_, Some(kind)) => Ok(kind),
            _ if cfg!(target_os = "freebsd") => Ok(Kind::DevPerfmon),
            // A PowerQUICC board has perf events as well, for its core, and those are about the command.
            _ if cfg!(target_arch = "powerpc") && self.device.is_some() => Ok(Kind::PowerQuicc),
            _ => Ok(Kind::PerfEvent),
        }
    }
}

fn perf_event_models() -> Vec<&'static str> {
    std::cfg_select! {
        target_os = "linux" => perf_event::models::names().collect(),
        _ => Vec::new(),
    }
}
