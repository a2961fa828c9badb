//! Facts about the machine that we are running on.

pub mod descriptors;
pub mod hypervisor;
pub mod kernel;
pub mod timestamp;

use nix::sys::utsname::uname;
use nix::unistd::{SysconfVar, sysconf};

use crate::recording::Host;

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
    }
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
