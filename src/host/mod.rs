//! Facts about the machine that we are running on.

pub mod descriptors;
pub mod hypervisor;
pub mod kernel;
pub mod memory;
pub mod program;
#[cfg(feature = "push")]
pub mod secret;
pub mod tasks;
pub mod timestamp;
pub mod vdso;

use std::time::Duration;

use nix::sys::utsname::uname;
use nix::time::ClockId;
use nix::unistd::{SysconfVar, sysconf};

use crate::perf_data::{Clocks, Host};

/// File times come from a coarse clock.
pub const FILE_TIME_SLACK: Duration = Duration::from_secs(1);

pub fn describe() -> Host {
    let system = uname().ok();
    let field = |get: fn(&_) -> &std::ffi::OsStr| {
        system
            .as_ref()
            .map_or_else(String::new, |system| get(system).to_string_lossy().into_owned())
    };
    Host {
        name: field(|system| system.nodename()),
        os_release: field(|system| system.release()),
        arch: field(|system| system.machine()),
        cpus: cpu_count().unwrap_or(1) as u32,
        long_bits: usize::BITS,
        command_line: std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect(),
        clock_resolution: ClockId::CLOCK_MONOTONIC
            .res()
            .map_or(1, |step| Duration::from(step).as_nanos() as u64),
    }
}

/// On the clock that samples are stamped with.
pub fn monotonic_time() -> u64 {
    nanoseconds(ClockId::CLOCK_MONOTONIC)
}

/// The closest of a few pairs of readings, as we may be preempted between the two of a pair.
pub fn clocks() -> Clocks {
    let pair = |_| {
        let (before, since_1970) = (monotonic_time(), nanoseconds(ClockId::CLOCK_REALTIME));
        let gap = monotonic_time().saturating_sub(before);
        (gap, Clocks { since_1970, monotonic: before + gap / 2 })
    };
    let mut pairs: [_; 3] = std::array::from_fn(pair);
    pairs.sort_by_key(|(gap, _)| *gap);
    pairs[0].1
}

fn nanoseconds(clock: ClockId) -> u64 {
    clock.now().map_or(0, |time| Duration::from(time).as_nanos() as u64)
}

pub fn page_size() -> usize {
    setting(SysconfVar::PAGE_SIZE).unwrap_or(4096)
}

#[cfg(target_os = "linux")]
fn cpu_count() -> Option<usize> {
    setting(SysconfVar::_NPROCESSORS_CONF)
}

#[cfg(not(target_os = "linux"))]
fn cpu_count() -> Option<usize> {
    std::thread::available_parallelism().ok().map(usize::from)
}

fn setting(name: SysconfVar) -> Option<usize> {
    usize::try_from(sysconf(name).ok()??).ok()
}

/// As Linux has it for x86, PowerPC or Arm.
pub fn cpu_name() -> Option<String> {
    let text = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    text.lines().filter_map(|line| line.split_once(": ")).find_map(|(key, value)| {
        match key.trim() {
            "model name" | "cpu" => Some(value.into()),
            "CPU part" => Some(format!("Arm part {value}")),
            _ => None,
        }
    })
}
