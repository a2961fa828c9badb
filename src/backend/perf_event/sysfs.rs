//! What the kernel publishes about its PMUs, tracepoints and limits.

use std::cell::OnceCell;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::backend::rights::{PERFMON, Rights, SYS_ADMIN};
use crate::perf_data::tracing_data::Formats;

const PMUS: &str = "sys/bus/event_source/devices";
const TRACEFS: [&str; 2] = ["sys/kernel/tracing/events", "sys/kernel/debug/tracing/events"];

pub struct Sysfs {
    root: PathBuf,
    /// Every hardware event asks for these, and a server has hundreds of PMUs to look through.
    core_pmus: OnceCell<Vec<Pmu>>,
    /// Every refused event asks for this.
    paranoid: OnceCell<Option<i32>>,
}

#[derive(Clone)]
pub struct Pmu {
    pub name: String,
    pub kind: u32,
    folder: PathBuf,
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
        Self { root: root.into(), core_pmus: OnceCell::new(), paranoid: OnceCell::new() }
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
        if let Some(list) = read(&self.root.join("sys/devices/system/cpu/online")) {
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

    /// `are_wanted` is asked before their kind is read.
    fn pmus_that(&self, are_wanted: fn(&Pmu) -> bool) -> Vec<Pmu> {
        let folder = self.root.join(PMUS);
        let pmu = |name: String| {
            let pmu = Some(Pmu { folder: folder.join(&name), name, kind: 0 }).filter(are_wanted)?;
            Some(Pmu { kind: read(&pmu.folder.join("type"))?.parse().ok()?, ..pmu })
        };
        names_in(&folder).into_iter().filter_map(pmu).collect()
    }

    /// The folder of tracepoints. The error tells one that is not mounted from one closed to us.
    pub fn tracefs(&self) -> io::Result<PathBuf> {
        let [usual, legacy] = TRACEFS.map(|place| {
            let folder = self.root.join(place);
            fs::read_dir(&folder).map(|_| folder)
        });
        usual.or_else(|error| legacy.map_err(|_| error))
    }

    pub fn tracepoint_id(&self, subsystem: &str, name: &str) -> io::Result<Option<u64>> {
        let folder = self.tracefs()?.join(subsystem);
        let id = |name: &str| match fs::read_to_string(folder.join(name).join("id")) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
            other => Ok(other.ok().and_then(|id| id.trim().parse().ok())),
        };
        Ok(id(name)?.or(id(&name.to_lowercase())?))
    }

    /// Of tracepoints given by subsystem and name.
    pub fn tracepoint_formats(&self, tracepoints: &[(String, &str)]) -> Option<Formats> {
        let folder = self.tracefs().ok()?;
        let format = |(subsystem, name): &(String, &str)| {
            let file = |name: &str| fs::read(folder.join(subsystem).join(name).join("format"));
            Some((subsystem.clone(), file(name).or_else(|_| file(&name.to_lowercase())).ok()?))
        };
        Some(Formats {
            header_page: fs::read(folder.join("header_page")).ok()?,
            header_event: fs::read(folder.join("header_event")).ok()?,
            events: tracepoints.iter().filter_map(format).collect(),
            page_size: crate::host::page_size() as u32,
        })
    }

    /// Each as `subsystem:name`.
    pub fn tracepoints(&self) -> Vec<String> {
        let Ok(folder) = self.tracefs() else { return Vec::new() };
        let mut all = Vec::new();
        for subsystem in names_in(&folder) {
            let events = folder.join(&subsystem);
            let names =
                names_in(&events).into_iter().filter(|name| events.join(name).join("id").exists());
            all.extend(names.map(|name| format!("{subsystem}:{name}")));
        }
        all
    }
}

impl Pmu {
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
        number_list(&read(&self.folder.join("cpus"))?)
    }

    /// For one that belongs to a socket or a device rather than to a core, the CPUs that read it.
    pub fn uncore_cpus(&self) -> Option<Vec<u32>> {
        number_list(&read(&self.folder.join("cpumask"))?)
    }

    /// As in perf, `uncore_imc` and `imc` both stand for `uncore_imc_0`, `uncore_imc_1` and so on.
    pub fn answers_to(&self, name: &str) -> bool {
        let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let family = self.name.rsplit_once('_').filter(|(_, number)| is_number(number));
        let mut names = [&*self.name].into_iter().chain(family.map(|(family, _)| family));
        names.any(|own| same_name(own, name) || same_name(own.trim_start_matches("uncore_"), name))
    }

    pub fn alias_names(&self) -> Vec<String> {
        let mut names = names_in(&self.folder.join("events"));
        names.retain(|name| {
            ![".scale", ".unit", ".per-pkg", ".snapshot"]
                .iter()
                .any(|suffix| name.ends_with(suffix))
        });
        names
    }

    pub fn alias(&self, name: &str) -> Option<Alias> {
        let name = self.alias_names().into_iter().find(|known| same_name(known, name))?;
        let file = |suffix: &str| read(&self.folder.join("events").join(format!("{name}{suffix}")));
        let scale = file(".scale").and_then(|scale| scale.parse().ok()).unwrap_or(1.0);
        Some(Alias { terms: file("")?, scale, unit: file(".unit").unwrap_or_default() })
    }

    pub fn format_names(&self) -> Vec<String> {
        names_in(&self.folder.join("format"))
    }

    pub fn format(&self, term: &str) -> Option<Format> {
        let name = self.format_names().into_iter().find(|known| same_name(known, term))?;
        let text = read(&self.folder.join("format").join(name))?;
        let (word, bits) = text.split_once(':')?;
        Some(Format { word: word.to_owned(), bits: number_list(bits)? })
    }
}

pub fn same_name(one: &str, other: &str) -> bool {
    crate::event::generic::normalise(one) == crate::event::generic::normalise(other)
}

fn read(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).trim().to_owned())
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// Reads the kernel's `0-3,8` form.
fn number_list(text: &str) -> Option<Vec<u32>> {
    let mut numbers = Vec::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        numbers.extend((first.parse::<u16>().ok()?..=last.parse().ok()?).map(u32::from));
    }
    Some(numbers)
}
