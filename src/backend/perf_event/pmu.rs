//! One PMU: its events and its terms, from sysfs and from our own table.

use std::path::PathBuf;

use super::models::{HYBRID_PMUS, Microarchitecture, Model, VendorEvent};
use super::sysfs_text::{names_in, number_list, read};
use crate::event::generic::normalise;
use crate::sample::attr::kind;

#[derive(Clone)]
pub struct Pmu {
    pub name: String,
    pub kind: u32,
    /// If it is a core's, and that is known to us.
    pub microarchitecture: Option<&'static Microarchitecture>,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Folder(PathBuf),
    /// Of `--cpu-model`. Each kind of core of a hybrid CPU has one CPU.
    Assumed(Option<u32>),
}

/// An event that a PMU defines, as a list of its terms.
pub struct Alias {
    pub terms: String,
    pub scale: f64,
    pub unit: String,
}

/// Where a term's value goes: the attribute word, and its bits from the value's lowest upwards.
pub struct Format {
    pub word: String,
    pub bits: Vec<u32>,
}

impl Pmu {
    /// `is_wanted` is asked before its kind is read.
    pub fn in_folder(folder: PathBuf, name: String, is_wanted: fn(&Self) -> bool) -> Option<Self> {
        let pmu = Self { name, kind: 0, microarchitecture: None, source: Source::Folder(folder) };
        let pmu = Some(pmu).filter(is_wanted)?;
        Some(Self { kind: pmu.file("type")?.parse().ok()?, ..pmu })
    }

    pub fn assumed(model: &Model) -> Vec<Self> {
        /// The kernel numbers them as they register, and these are usual.
        const KINDS: [u32; 3] = [kind::RAW, 10, 11];
        let is_hybrid = model.len() > 1;
        let pmu = |(index, &core)| Self {
            name: if is_hybrid { HYBRID_PMUS[index] } else { "cpu" }.into(),
            kind: KINDS[index],
            microarchitecture: Some(core),
            source: Source::Assumed(is_hybrid.then_some(index as u32)),
        };
        model.iter().enumerate().map(pmu).collect()
    }

    fn file(&self, name: &str) -> Option<String> {
        let Source::Folder(folder) = &self.source else { return None };
        read(&folder.join(name))
    }

    fn files_in(&self, name: &str) -> Vec<String> {
        let Source::Folder(folder) = &self.source else { return Vec::new() };
        names_in(&folder.join(name))
    }

    pub fn is_core(&self) -> bool {
        // Names spare us a look in each folder, of which a server has hundreds.
        match &*self.name {
            "cpu" | "cpum_cf" => true,
            "software" | "tracepoint" | "breakpoint" | "kprobe" | "uprobe" | "msr" => false,
            name => !name.starts_with("uncore_") && self.cpus().is_some(),
        }
    }

    /// The cores that have this PMU, where the machine has several kinds.
    pub fn cpus(&self) -> Option<Vec<u32>> {
        match self.source {
            Source::Assumed(cpu) => cpu.map(|cpu| vec![cpu]),
            Source::Folder(_) => number_list(&self.file("cpus")?),
        }
    }

    /// For one that belongs to a socket or a device rather than to a core, the CPUs that read it.
    pub fn uncore_cpus(&self) -> Option<Vec<u32>> {
        number_list(&self.file("cpumask")?)
    }

    /// As in perf, `uncore_imc` and `imc` both stand for `uncore_imc_0`, `uncore_imc_1` and so on.
    pub fn answers_to(&self, name: &str) -> bool {
        let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let family = self.name.rsplit_once('_').filter(|(_, number)| is_number(number));
        let mut names = [&*self.name].into_iter().chain(family.map(|(family, _)| family));
        names.any(|own| same_name(own, name) || same_name(own.trim_start_matches("uncore_"), name))
    }

    /// Whether the two are copies of one unit, whose names differ by a number or an address.
    pub fn is_like(&self, other: &Self) -> bool {
        let stem = |pmu: &Self| {
            let is_address = |part: &&str| {
                part.contains(char::is_numeric) && u64::from_str_radix(part, 16).is_ok()
            };
            let parts = pmu.name.split('_').filter(|part| !is_address(part));
            parts.collect::<String>().replace(char::is_numeric, "")
        };
        stem(self) == stem(other)
    }

    fn vendor_events(&self) -> impl Iterator<Item = VendorEvent> {
        self.microarchitecture.into_iter().flat_map(Microarchitecture::events)
    }

    fn usable_vendor_events(&self) -> impl Iterator<Item = VendorEvent> {
        let is_assumed = matches!(self.source, Source::Assumed(_));
        self.vendor_events().filter(move |event| is_assumed || !event.needs_sysfs)
    }

    /// Whether this kind of core has the event, which the kernel may still withhold.
    pub fn should_have(&self, name: &str) -> bool {
        self.vendor_events().any(|event| same_name(event.name, name))
    }

    fn kernels_alias_names(&self) -> Vec<String> {
        let is_detail = |name: &String| {
            [".scale", ".unit", ".per-pkg", ".snapshot"].iter().any(|suffix| name.ends_with(suffix))
        };
        self.files_in("events").into_iter().filter(|name| !is_detail(name)).collect()
    }

    pub fn alias_names(&self) -> Vec<String> {
        let mut names = self.kernels_alias_names();
        names.extend(self.usable_vendor_events().map(|event| event.name.into()));
        names.sort();
        names.dedup();
        names
    }

    pub fn alias(&self, name: &str) -> Option<Alias> {
        let Some(name) = self.kernels_alias_names().into_iter().find(|it| same_name(it, name))
        else {
            let event = self.usable_vendor_events().find(|event| same_name(event.name, name))?;
            return Some(Alias {
                terms: format!("config={}", event.config),
                scale: 1.0,
                unit: String::new(),
            });
        };
        let file = |suffix: &str| self.file(&format!("events/{name}{suffix}"));
        let scale = file(".scale").and_then(|scale| scale.parse().ok()).unwrap_or(1.0);
        Some(Alias { terms: file("")?, scale, unit: file(".unit").unwrap_or_default() })
    }

    fn assumed_formats(&self) -> impl Iterator<Item = &'static (&'static str, &'static str)> {
        let core = self.microarchitecture.filter(|_| matches!(self.source, Source::Assumed(_)));
        core.into_iter().flat_map(|core| core.formats)
    }

    pub fn format_names(&self) -> Vec<String> {
        let assumed = self.assumed_formats().map(|&(name, _)| name.into());
        assumed.chain(self.files_in("format")).collect()
    }

    pub fn format(&self, term: &str) -> Option<Format> {
        let name = self.format_names().into_iter().find(|known| same_name(known, term))?;
        let assumed = self.assumed_formats().find(|(known, _)| *known == name);
        let text = assumed
            .map(|&(_, text)| text.into())
            .or_else(|| self.file(&format!("format/{name}")))?;
        let (word, bits) = text.split_once(':')?;
        Some(Format { word: word.to_owned(), bits: number_list(bits)? })
    }
}

pub fn same_name(one: &str, other: &str) -> bool {
    normalise(one) == normalise(other)
}
