//! Opens single events: a thread's clock and counters, and a probe of either kind.

use std::cell::RefCell;
use std::fs::File;
use std::sync::mpsc;
use std::thread::Builder;
use std::time::Duration;

use nix::unistd::gettid;

use super::uprobes::Uprobes;
use crate::arch::Arch;
use crate::backend::Refusal;
use crate::backend::perf_event::PerfEvent;
use crate::backend::perf_event::open::USER_ONLY;
use crate::backend::perf_event::resolve::{self, Event};
use crate::backend::perf_event::syscall::Target;
use crate::backend::probing::ProbeRefusal;
use crate::event::Access;
use crate::host::tasks;
use crate::sample::attr::{Attr, DUMMY_CONFIG, TASK_CLOCK_CONFIG, field, flag, kind, read};
use crate::sample::{Mapping, Pid};

pub struct Counter {
    pub event: Event,
    /// As the kernel has accepted it.
    pub attr: Attr,
}

pub struct Opener<'b> {
    pub backend: &'b PerfEvent,
    pub arch: Arch,
    pub counters: Vec<Counter>,
    /// Without them, probes are breakpoints.
    pub uprobes: Option<RefCell<Uprobes>>,
}

/// The events of a group must share a clock.
fn in_group(attr: Attr) -> Attr {
    let read_format = read::GROUP | read::TIME_ENABLED | read::TIME_RUNNING;
    Attr {
        flags: attr.flags | flag::USE_CLOCKID,
        clock: libc::CLOCK_MONOTONIC,
        read_format,
        ..attr
    }
}

impl Opener<'_> {
    fn open(&self, attr: Attr, tid: Pid, leader: Option<&File>) -> Result<File, Refusal> {
        let attr = Attr { flags: attr.flags | flag::DISABLED | USER_ONLY, ..attr };
        Ok(self.backend.open(&resolve::user_clock(), attr, Target::task(tid), leader)?.file)
    }

    /// It counts time in the kernel too, whoever opens it.
    pub fn open_leader(&self, tid: Pid) -> Result<File, Refusal> {
        self.open(in_group(Attr::new(kind::SOFTWARE, TASK_CLOCK_CONFIG)), tid, None)
    }

    /// It counts nothing.
    pub fn open_dummy(&self, tid: Pid, leader: &File) -> Result<File, Refusal> {
        self.open(in_group(Attr::new(kind::SOFTWARE, DUMMY_CONFIG)), tid, Some(leader))
    }

    pub fn open_counters(&self, tid: Pid, leader: &File) -> Result<Vec<File>, ProbeRefusal> {
        let open = |Counter { event, attr }: &Counter| {
            match self.backend.open(event, in_group(attr.clone()), Target::task(tid), Some(leader))
            {
                Ok(opened) => Ok(opened.file),
                Err(Refusal::Gone) => Err(Refusal::Gone.into()),
                // Each has opened on its own.
                Err(Refusal::Invalid | Refusal::NoSuchEvent) => Err(ProbeRefusal::Counter {
                    event: event.spec.label.clone(),
                    why: Refusal::Busy,
                }),
                Err(why) => Err(ProbeRefusal::Counter { event: event.spec.label.clone(), why }),
            }
        };
        self.counters.iter().map(open).collect()
    }

    /// Every hit has the same fields, and at least the word at the top of the stack.
    pub fn hit_attr(&self, stack_bytes: u32, follows_frame_pointers: bool) -> Attr {
        in_group(Attr {
            period: 1,
            sample_type: field::IP
                | field::TIME
                | field::READ
                | field::CALLCHAIN
                | field::REGS_USER
                | field::STACK_USER,
            flags: if follows_frame_pointers { 0 } else { flag::EXCLUDE_CALLCHAIN_USER },
            user_registers: self.arch.registers_at_entry(),
            user_stack_bytes: stack_bytes.max(8),
            ..Attr::default()
        })
    }

    /// It is switched off. `address` is in `mapping`.
    pub fn open_probe(
        &self,
        mut attr: Attr,
        (tid, leader): (Pid, Option<&File>),
        (mapping, address): (&Mapping, u64),
    ) -> Result<File, ProbeRefusal> {
        let Some(uprobes) = &self.uprobes else {
            attr.kind = kind::BREAKPOINT;
            resolve::set_breakpoint(
                &mut attr,
                address,
                None,
                Access { read: false, write: false, execute: true },
            );
            return Ok(self.open(attr, tid, leader)?);
        };
        let (mut uprobes, offset) =
            (uprobes.borrow_mut(), address - mapping.start + mapping.file_offset);
        let refused = || {
            ProbeRefusal::Instruction(format!(
                "{}+{offset:#x}",
                String::from_utf8_lossy(&mapping.path)
            ))
        };
        let definition =
            uprobes.define(tid, mapping, offset).map_err(|error| match error.raw_os_error() {
                Some(libc::ENOENT | libc::ESRCH) => Refusal::Gone.into(),
                Some(libc::EPERM | libc::EACCES) => Refusal::Denied.into(),
                _ => refused(),
            })?;
        if definition.kept.is_none() {
            definition.kept = self.open_on_ended_thread(Attr::new(kind::TRACEPOINT, definition.id));
        }
        match self.open(Attr { kind: kind::TRACEPOINT, config: definition.id, ..attr }, tid, leader)
        {
            Err(Refusal::Invalid | Refusal::CannotSample | Refusal::Other(_)) => Err(refused()),
            opened => Ok(opened?),
        }
    }

    /// Such an event puts its uprobe into no process. The flag keeps it out of ours meanwhile.
    fn open_on_ended_thread(&self, attr: Attr) -> Option<File> {
        let (sender, tids) = mpsc::sync_channel(0);
        let tell_twice = move || (0..2).try_for_each(|_| sender.send(gettid().as_raw()));
        let thread = Builder::new().spawn(tell_twice).ok()?;
        let tid = tids.recv().ok()?;
        let file = self.open(Attr { flags: flag::ENABLE_ON_EXEC, ..attr }, tid, None);
        drop(tids);
        let _ = thread.join();
        // It can be joined before it has let go of our memory. Until then the kernel would take our
        // process to have the uprobe already, and leave it out.
        while tasks::thread_lives(tid) {
            std::thread::sleep(Duration::from_micros(50));
        }
        file.ok()
    }
}
