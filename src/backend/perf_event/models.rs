//! The CPUs that have top-down formulas: how each is recognised, and the events that those need.
//!
//! In `models.tsv` all numbers are hexadecimal, and an Arm core's model is its revision, rNpM as NM.
//! An event of `events.tsv` whose source is sysfs exists only where the kernel lists it.

use crate::tsv;

pub struct Microarchitecture {
    /// Its own first, and then those whose rows it shares.
    pub names: &'static [&'static str],
    /// The general-purpose counters of one hardware thread.
    pub counters: usize,
    /// How the names start of the events that take none of those.
    pub fixed: &'static [&'static str],
    /// The terms of its PMU, as sysfs would give them.
    pub formats: &'static [(&'static str, &'static str)],
}

const fn intel(names: &'static [&str], counters: usize) -> Microarchitecture {
    let fixed = &["cycles", "instructions", "slots", "topdown-"];
    let formats = &[
        ("cmask", "config:24-31"),
        ("edge", "config:18"),
        ("event", "config:0-7"),
        ("inv", "config:23"),
        ("umask", "config:8-15"),
    ];
    Microarchitecture { names, counters, fixed, formats }
}

const fn zen(names: &'static [&str]) -> Microarchitecture {
    let formats = &[
        ("cmask", "config:24-31"),
        ("edge", "config:18"),
        ("event", "config:0-7,32-35"),
        ("inv", "config:23"),
        ("umask", "config:8-15"),
    ];
    Microarchitecture { names, counters: 6, fixed: &[], formats }
}

const fn arm(names: &'static [&str]) -> Microarchitecture {
    Microarchitecture {
        names,
        counters: 6,
        fixed: &["cycles"],
        formats: &[("event", "config:0-15")],
    }
}

static MICROARCHITECTURES: &[Microarchitecture] = &[
    intel(&["skylake"], 8),
    intel(&["skylake-smt", "skylake"], 4),
    intel(&["sunny-cove", "perf-metrics"], 8),
    intel(&["golden-cove", "perf-metrics"], 8),
    intel(&["lion-cove", "perf-metrics"], 10),
    intel(&["gracemont", "atom"], 6),
    intel(&["crestmont", "atom"], 8),
    intel(&["skymont", "atom"], 8),
    intel(&["darkmont", "skymont", "atom"], 8),
    zen(&["zen4", "zen"]),
    zen(&["zen5", "zen"]),
    arm(&["neoverse-n1"]),
    arm(&["neoverse-n2", "neoverse"]),
    arm(&["neoverse-n2-r0p2", "neoverse-n2", "neoverse"]),
    arm(&["neoverse-n3", "neoverse"]),
    arm(&["neoverse-v1", "neoverse"]),
    arm(&["neoverse-v2", "neoverse-n2", "neoverse"]),
    arm(&["neoverse-v3", "neoverse-n3", "neoverse"]),
];

pub struct VendorEvent {
    pub name: &'static str,
    pub config: &'static str,
    pub needs_sysfs: bool,
}

impl Microarchitecture {
    pub fn events(&self) -> impl Iterator<Item = VendorEvent> {
        let rows = tsv::rows::<4>(include_str!("events.tsv"));
        let own = rows.filter(|[cores, ..]| self.names.iter().any(|name| tsv::lists(cores, name)));
        own.map(|[_, name, config, source]| VendorEvent {
            name,
            config,
            needs_sysfs: source == "sysfs",
        })
    }
}

/// The PMUs of a hybrid CPU, in the order in which a model lists its cores.
pub const HYBRID_PMUS: [&str; 3] = ["cpu_core", "cpu_atom", "cpu_lowpower"];

/// Its kinds of core.
pub type Model = Vec<&'static Microarchitecture>;

fn models() -> impl Iterator<Item = [&'static str; 4]> {
    tsv::rows(include_str!("models.tsv"))
}

fn cores(list: &str) -> Model {
    let find = |name| MICROARCHITECTURES.iter().find(|core| core.names[0] == name);
    list.split(',').filter_map(find).collect()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    models().flat_map(|[names, ..]| names.split(','))
}

pub fn named(name: &str) -> Option<Model> {
    models().find(|[names, ..]| tsv::lists(names, name)).map(|[.., list]| cores(list))
}

pub struct CpuId {
    family: String,
    model: u64,
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok()
}

impl CpuId {
    /// From a line such as `cpu:type:x86,ven0000fam0006mod0097:feature:...`.
    pub fn of_modalias(line: &str) -> Option<Self> {
        let (vendor, rest) = line.strip_prefix("cpu:type:x86,ven")?.split_once("fam")?;
        let (family, rest) = rest.split_once("mod")?;
        let vendor = match hex(vendor)? {
            0 => "intel",
            2 => "amd",
            _ => return None,
        };
        Some(Self { family: format!("{vendor}-{:x}", hex(family)?), model: hex(rest.get(..4)?)? })
    }

    pub fn of_midr(register: &str) -> Option<Self> {
        const ARM_LIMITED: u64 = 0x41;
        let midr = hex(register).filter(|midr| midr >> 24 & 0xff == ARM_LIMITED)?;
        Some(Self {
            family: format!("arm-{:x}", midr >> 4 & 0xfff),
            model: midr >> 16 & 0xf0 | midr & 0xf,
        })
    }

    pub fn model(&self, has_smt: bool) -> Option<Model> {
        let holds = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            (hex(first)..=hex(last)).contains(&Some(self.model))
        };
        let of_family = |wanted: &str| {
            models()
                .find(|&[_, family, ranges, _]| family == wanted && ranges.split(',').any(holds))
        };
        let without_smt = of_family(&format!("{}-nosmt", self.family)).filter(|_| !has_smt);
        without_smt.or_else(|| of_family(&self.family)).map(|[.., list]| cores(list))
    }
}
