//! Defines uprobes in tracefs, and sees to it that none outlives us.
//!
//! The `uprobe` PMU needs no definitions, but makes a new uprobe for each thread: every hit then goes
//! through all of them, and each takes 40 ms to close. A definition is shared. It is in no program's
//! code unless an event is open on it, so what a kill would leave behind is only a line in
//! `uprobe_events`. A shell that waits for our end removes that.

use std::fs::{self, File};
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use foldhash::HashMap;
use nix::unistd::geteuid;

use crate::backend::perf_event::sysfs::Sysfs;
use crate::backend::perf_event::tracefs::Tracefs;
use crate::host::tasks;
use crate::sample::{Identity, Mapping, Pid};

const GROUP_PREFIX: &str = "perfmon_";

/// Reads the names of the definitions until the pipe closes, and removes them unless we have. The
/// kernel refuses that until it has closed our events.
const CLEANER: &str = r#"exec 3<&0
(trap '' HUP INT TERM; left=; rounds=0
while read -r name <&3; do [ "$name" = done ] && exit; left="$left $name"; done
while [ -n "$left" ] && [ $((rounds += 1)) -le 3000 ]; do
    names=$left; left=
    for name in $names; do echo "-:$name" || left="$left $name"; done
    sleep 0.01
done) &"#;

pub struct Definition {
    name: String,
    /// That of its tracepoint.
    pub id: u64,
    /// Closing a uprobe's last event is what is slow, so one is kept until the end.
    pub kept: Option<File>,
}

pub struct Uprobes {
    tracefs: std::sync::Arc<Tracefs>,
    list: File,
    /// Processes in other pid namespaces can have our id.
    group: String,
    /// By file and offset.
    definitions: HashMap<(Identity, u64), Definition>,
    /// When each file had last been written to.
    versions: HashMap<Identity, SystemTime>,
    cleaner: Option<PipeWriter>,
}

impl Uprobes {
    /// `None` if we may not define any.
    pub fn open(sysfs: &Sysfs) -> Option<Self> {
        let tracefs = geteuid().is_root().then(|| sysfs.tracefs().ok().cloned())??;
        // Truncating it would remove everyone's.
        let list = File::options().append(true).open(tracefs.root.join("uprobe_events")).ok()?;
        let group = format!("{GROUP_PREFIX}{}_{:x}", std::process::id(), fastrand::u32(..));
        let cleaner = start_cleaner(&list).ok();
        let uprobes = Self {
            tracefs,
            list,
            group,
            definitions: HashMap::default(),
            versions: HashMap::default(),
            cleaner,
        };
        uprobes.remove_abandoned();
        Some(uprobes)
    }

    /// `mapping` is one of the thread's, through which even a deleted file can be reached.
    pub fn define(
        &mut self,
        tid: Pid,
        mapping: &Mapping,
        offset: u64,
    ) -> io::Result<&mut Definition> {
        let (key, addresses) = ((mapping.identity.clone(), offset), mapping.addresses());
        let path = format!("/proc/{tid}/map_files/{:x}-{:x}", addresses.start, addresses.end);
        // The kernel keeps the probed instruction for as long as any uprobe on that inode has an event.
        let modified = fs::metadata(&path)?.modified()?;
        if self.versions.insert(mapping.identity.clone(), modified).is_some_and(|it| it != modified)
        {
            let of_file = self.definitions.iter_mut().filter(|(key, _)| key.0 == mapping.identity);
            of_file.for_each(|(_, definition)| definition.kept = None);
        }
        if !self.definitions.contains_key(&key) {
            let probe = format!("p{}", self.definitions.len());
            let name = format!("{}/{probe}", self.group);
            self.list.write_all(format!("p:{name} {path}:{offset:#x}\n").as_bytes())?;
            self.tell_cleaner(&name);
            let id = self.tracefs.id(&self.group, &probe)?.unwrap_or(0);
            self.definitions.insert(key.clone(), Definition { name, id, kept: None });
        }
        self.definitions.get_mut(&key).ok_or(io::ErrorKind::NotFound.into())
    }

    fn tell_cleaner(&self, line: &str) {
        let _ =
            self.cleaner.as_ref().map(|mut pipe| pipe.write_all(format!("{line}\n").as_bytes()));
    }

    /// The kernel refuses for one that is in use.
    fn remove(&self, name: &str) -> bool {
        (&self.list).write_all(format!("-:{name}\n").as_bytes()).is_ok()
    }

    /// Those of a perfmon that was killed together with its cleaner.
    fn remove_abandoned(&self) {
        let list = fs::read(self.tracefs.root.join("uprobe_events")).unwrap_or_default();
        for line in String::from_utf8_lossy(&list).lines() {
            let name = line.split([':', ' ']).nth(1).unwrap_or_default();
            let owner = name
                .strip_prefix(GROUP_PREFIX)
                .and_then(|rest| rest.split('_').next()?.parse().ok());
            if owner.is_some_and(|pid| !tasks::thread_lives(pid)) {
                self.remove(name);
            }
        }
    }
}

impl Drop for Uprobes {
    fn drop(&mut self) {
        let names: Vec<_> =
            self.definitions.drain().map(|(_, definition)| definition.name).collect();
        if names.iter().filter(|name| !self.remove(name)).count() == 0 {
            self.tell_cleaner("done");
        }
    }
}

/// It is no child of ours, nor in our process group, so what kills those spares it.
fn start_cleaner(list: &File) -> io::Result<PipeWriter> {
    let (names, pipe) = io::pipe()?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", CLEANER]).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
    shell.stdin(names).stdout(list.try_clone()?).stderr(Stdio::null()).process_group(0).status()?;
    Ok(pipe)
}
