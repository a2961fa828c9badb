//! What `/proc` says of a traced thread.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use super::registers;
use crate::child::trace::{Registers, Thread};
use crate::host::tasks::{self, Stat, Status};
use crate::sample::{Identity, Mapping, Pid};

/// The thread's process, and the process that made it. `None` if the thread is no longer traced.
pub fn origin_of_tracee(tid: Pid) -> Option<(Pid, Pid)> {
    let status = Status::of(tid)?;
    let field = |name: &str| status.field::<Pid>(name);
    let pid = field("Tgid:")?;
    let parent = if pid == tid { field("PPid:")? } else { pid };
    (field("TracerPid:")? != 0).then_some((pid, parent))
}

/// The tracer is our first thread.
pub fn is_our_tracee(tid: Pid) -> bool {
    Status::of(tid).and_then(|status| status.field("TracerPid:")) == Some(std::process::id())
}

/// Reads a halted thread.
pub struct Inspector {
    tid: Pid,
    stat: Option<Stat>,
    memory: OnceCell<Option<File>>,
}

impl Inspector {
    pub fn new(Thread { tid, .. }: Thread) -> Self {
        Self { tid, stat: tasks::stat(tid), memory: OnceCell::new() }
    }

    pub fn name(&self) -> Option<Vec<u8>> {
        Some(self.stat.as_ref()?.comm.clone().into())
    }

    pub fn registers(&self) -> Option<Registers> {
        registers::read(self.tid)
    }

    /// Returns how many bytes were read before the memory ended.
    pub fn read_memory(&self, address: u64, bytes: &mut [u8]) -> usize {
        let memory = self.memory.get_or_init(|| File::open(format!("/proc/{}/mem", self.tid)).ok());
        memory.as_ref().and_then(|memory| memory.read_at(bytes, address).ok()).unwrap_or(0)
    }

    /// Changes when the mappings may have. Linux keeps no such number, but new code cannot run
    /// without a page fault, even where it takes the place of old code of the same size.
    pub fn mappings_version(&self) -> Option<u64> {
        let stat = self.stat.as_ref()?;
        Some(stat.minflt.wrapping_add(stat.majflt).rotate_left(40) ^ stat.vsize)
    }

    pub fn executable_mappings(&self) -> Vec<Mapping> {
        let maps = fs::read(format!("/proc/{}/maps", self.tid)).unwrap_or_default();
        maps.split(|&byte| byte == b'\n').filter_map(executable_mapping).collect()
    }
}

fn executable_mapping(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = text()?.split_once('-')?;
    text().filter(|permissions| permissions.contains('x'))?;
    let (offset, (major, minor), inode) = (text()?, text()?.split_once(':')?, text()?);
    let identity = match inode.parse().ok()? {
        0 => Identity::Unknown,
        number => {
            let (major, minor) = (hex(major)? as u32, hex(minor)? as u32);
            Identity::Inode { major, minor, number, generation: 0 }
        }
    };
    let path = match fields.next().unwrap_or_default().trim_ascii_start() {
        b"[vsyscall]" => return None,
        b"" => b"//anon",
        path => path,
    };
    Some(Mapping {
        start: hex(start)?,
        length: hex(end)?.checked_sub(hex(start)?)?,
        file_offset: hex(offset)?,
        executable: true,
        kernel: false,
        path: path.to_vec(),
        identity,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_may_hold_spaces() {
        let mapping =
            executable_mapping(b"1000-3000 r-xp 00002000 fe:01 42    /my lib.so").unwrap();
        assert_eq!((mapping.start, mapping.length, mapping.file_offset), (0x1000, 0x2000, 0x2000));
        assert_eq!(mapping.path, b"/my lib.so");
        assert_eq!(
            executable_mapping(b"1000-3000 rwxp 00000000 00:00 0 ").unwrap().path,
            b"//anon"
        );
        assert_eq!(executable_mapping(b"1000-3000 rw-p 00000000 00:00 0 [heap]"), None);
    }
}
