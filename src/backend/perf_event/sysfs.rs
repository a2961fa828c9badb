//! What the kernel publishes about its PMUs, tracepoints and limits.

use std::cell::OnceCell;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use super::models::{CpuId, HYBRID_PMUS, Microarchitecture, Model};
use super::pmu::Pmu;
use super::sysfs_text::{names_in, number_list, read};
use super::tracefs::Tracefs;
use crate::backend::rights::{PERFMON, Rights, SYS_ADMIN};

const PMUS: &str = "sys/bus/event_source/devices";

pub struct Sysfs {
    root: PathBuf,
    /// The CPU whose PMUs stand in for this machine's.
    assumed: Option<Model>,
    /// Every hardware event asks for these, and a server has hundreds of PMUs to look through.
    core_pmus: OnceCell<Vec<Pmu>>,
    /// Every refused event asks for this.
    paranoid: OnceCell<Option<i32>>,
    tracefs: OnceCell<Result<Arc<Tracefs>, ErrorKind>>,
}

/// Advice where it is not mounted. Root in a container may mount nothing.
pub fn way_to_tracefs(rights: Rights) -> &'static str {
    match (rights.has(SYS_ADMIN), rights.is_root) {
        (true, _) => "run `mount -t tracefs nodev /sys/kernel/tracing`",
        (_, true) => {
            "have the host share it (docker run -v /sys/kernel/tracing:/sys/kernel/tracing)"
        }
        _ => "as root, run `mount -t tracefs nodev /sys/kernel/tracing`",
    }
}

impl Sysfs {
    pub fn at(root: impl Into<PathBuf>) -> Self {
        let (core_pmus, paranoid, tracefs) = Default::default();
        Self { root: root.into(), assumed: None, core_pmus, paranoid, tracefs }
    }

    pub fn assuming(self, model: Model) -> Self {
        Self { assumed: Some(model), ..self }
    }

    fn setting<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        read(&self.root.join("proc/sys/kernel").join(name))?.parse().ok()
    }

    pub fn rights(&self) -> Rights {
        Rights::under(&self.root)
    }

    pub fn paranoid_setting(&self) -> Option<i32> {
        self.setting("perf_event_paranoid")
    }

    /// The level that applies to us, which is -1 if a capability lifts it.
    pub fn paranoid(&self) -> Option<i32> {
        *self.paranoid.get_or_init(|| {
            let level = self.paranoid_setting()?;
            let exemption = if level > 2 { SYS_ADMIN } else { PERFMON };
            Some(if self.rights().has(exemption) { -1 } else { level })
        })
    }

    pub fn max_sample_rate(&self) -> Option<u64> {
        self.setting("perf_event_max_sample_rate")
    }

    pub fn under_seccomp(&self) -> bool {
        let status = read(&self.root.join("proc/self/status")).unwrap_or_default();
        status
            .lines()
            .filter_map(|line| line.strip_prefix("Seccomp:"))
            .any(|mode| mode.trim() != "0")
    }

    pub fn online_cpus(&self) -> Option<Vec<u32>> {
        if let Some(list) = self.of_cpus("online") {
            return number_list(&list);
        }
        // A chroot may have /proc and no /sys.
        let times = read(&self.root.join("proc/stat"))?;
        let number = |line: &str| line.strip_prefix("cpu")?.split(' ').next()?.parse().ok();
        Some(times.lines().filter_map(number).collect()).filter(|cpus: &Vec<_>| !cpus.is_empty())
    }

    /// Where the cgroups of perf events are mounted: a hierarchy of their own, or else the unified one.
    pub fn cgroup_root(&self) -> Option<PathBuf> {
        let mounts = read(&self.root.join("proc/self/mounts"))?;
        let find = |wanted: &dyn Fn(&str, &str) -> bool| {
            mounts.lines().find_map(|line| match *line.split(' ').collect::<Vec<_>>() {
                [_, place, kind, options, ..] if wanted(kind, options) => Some(place),
                _ => None,
            })
        };
        let place = find(&|kind, options| kind == "cgroup" && options.contains("perf_event"))
            .or_else(|| find(&|kind, _| kind == "cgroup2"))?;
        Some(self.root.join(place.trim_start_matches('/')))
    }

    pub fn pmus(&self) -> Vec<Pmu> {
        self.pmus_that(|_| true)
    }

    /// The PMUs of the CPU cores themselves: none in most VMs, several on a hybrid CPU.
    pub fn core_pmus(&self) -> Vec<Pmu> {
        self.core_pmus.get_or_init(|| self.pmus_that(Pmu::is_core)).clone()
    }

    fn pmus_that(&self, are_wanted: fn(&Pmu) -> bool) -> Vec<Pmu> {
        if let Some(model) = &self.assumed {
            return Pmu::assumed(model);
        }
        let folder = self.root.join(PMUS);
        let pmu = |name: String| {
            let mut pmu = Pmu::in_folder(folder.join(&name), name, are_wanted)?;
            pmu.microarchitecture = pmu.is_core().then(|| self.microarchitecture(&pmu)).flatten();
            Some(pmu)
        };
        names_in(&folder).into_iter().filter_map(pmu).collect()
    }

    fn microarchitecture(&self, pmu: &Pmu) -> Option<&'static Microarchitecture> {
        let midr =
            || self.of_cpus(&format!("cpu{}/regs/identification/midr_el1", pmu.cpus()?.first()?));
        let id = self.of_cpus("modalias").and_then(|line| CpuId::of_modalias(&line));
        let id = id.or_else(|| CpuId::of_midr(&midr()?))?;
        let model = id.model(self.of_cpus("smt/active").is_none_or(|active| active != "0"))?;
        // A hybrid model that has only its large cores calls their PMU `cpu`.
        model.get(HYBRID_PMUS.iter().position(|name| *name == pmu.name).unwrap_or(0)).copied()
    }

    fn of_cpus(&self, name: &str) -> Option<String> {
        read(&self.root.join("sys/devices/system/cpu").join(name))
    }

    /// A file such as `core_id`.
    pub fn topology(&self, cpu: u32, name: &str) -> Option<String> {
        self.of_cpus(&format!("cpu{cpu}/topology/{name}"))
    }

    /// Whether a counter is taken. Most distributions have it so.
    pub fn has_nmi_watchdog(&self) -> bool {
        self.is_assumed() || self.setting("nmi_watchdog") == Some(1)
    }

    pub fn is_assumed(&self) -> bool {
        self.assumed.is_some()
    }

    /// The error tells one that is not mounted from one that is closed to us.
    pub fn tracefs(&self) -> Result<&Arc<Tracefs>, ErrorKind> {
        let open = || Tracefs::open(&self.root).map(Arc::new).map_err(|error| error.kind());
        self.tracefs.get_or_init(open).as_ref().map_err(|&kind| kind)
    }

    /// Each as `subsystem:name`.
    pub fn tracepoints(&self) -> Vec<String> {
        self.tracefs().map(|tracefs| tracefs.tracepoints()).unwrap_or_default()
    }
}
