//! Keeps each thread's probes in step with the code that its process has mapped.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use nix::unistd::geteuid;

use super::group::Group;
use super::opener::Opener;
use super::reader::Message;
use crate::backend::Refusal;
use crate::backend::perf_event::syscall;
use crate::backend::probing::{Change, Missed, ProbeRefusal};
use crate::child::trace::{Inspector, STOP_SIGNAL, Thread};
use crate::host::{self, memory};
use crate::probe::{FunctionId, Image, Planner};
use crate::sample::attr::Attr;
use crate::sample::{Identity, Pid};

/// The first ring is this large. Making one holds its thread up, so later ones are a quarter of that.
const FIRST_RING_BYTES: usize = 16 << 20;
const LEAST_RING_BYTES: usize = 32 << 10;
/// No ring takes more than a part of what is left of this. A user may usually lock 8 MiB.
const ROOTS_RING_BYTES: usize = 256 << 20;
const USERS_RING_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// A new program is stopped before its loader has run.
    AtExec,
    /// No new code can have run.
    InTime,
    Late,
}

#[derive(Default)]
struct Task {
    /// With the size of its ring.
    group: Option<(Group, usize)>,
    /// A probe on the loader's hook that stops the thread, and its hits that we have acted on.
    loader_trap: Option<(File, u64)>,
    /// Whether the trap had further hits at the last look, whose stop may have been on its way.
    is_suspect: bool,
}

#[derive(Default)]
struct Process {
    image: Arc<Image>,
    is_loading: bool,
    threads: BTreeMap<Pid, Task>,
}

pub struct Tasks<'t> {
    pub planner: &'t mut Planner,
    entries: BTreeMap<FunctionId, u64>,
    pub missed: BTreeMap<FunctionId, Missed>,
    opener: &'t Opener<'t>,
    reader: Sender<Message>,
    processes: BTreeMap<Pid, Process>,
    ring_bytes: usize,
    pub is_stopped: bool,
    /// Once a loader has run unseen: the functions that had probes each time. Any other may have been
    /// loaded, called and unloaded.
    pub never_missed: Option<BTreeSet<FunctionId>>,
}

impl<'t> Tasks<'t> {
    pub fn new(opener: &'t Opener, planner: &'t mut Planner, reader: Sender<Message>) -> Self {
        let (entries, missed, processes) = Default::default();
        Self {
            planner,
            entries,
            missed,
            opener,
            reader,
            processes,
            ring_bytes: 0,
            is_stopped: false,
            never_missed: None,
        }
    }

    pub fn threads(&self) -> Vec<Thread> {
        let of_process = |(&pid, process): (&Pid, &Process)| {
            Vec::from_iter(process.threads.keys().map(|&tid| Thread { pid, tid }))
        };
        self.processes.iter().flat_map(of_process).collect()
    }

    pub fn has(&self, Thread { pid, tid }: Thread) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.threads.contains_key(&tid))
    }

    pub fn is_loading(&self, pid: Pid) -> bool {
        self.processes.get(&pid).is_none_or(|process| process.is_loading)
    }

    pub fn tell(&self, pid: Pid, change: Change) {
        let _ = self.reader.send(Message::Change(pid, host::monotonic_time(), change));
    }

    /// A new process has the probes of its `parent`, until a look at it shows otherwise.
    pub fn add(&mut self, thread: Thread, parent: Option<Pid>, timing: Timing) {
        if self.is_stopped {
            return;
        }
        let is_new = !self.processes.contains_key(&thread.pid);
        let inherited = parent.and_then(|parent| Some(self.processes.get(&parent)?.image.clone()));
        let process = self.processes.entry(thread.pid).or_default();
        process.threads.entry(thread.tid).or_default();
        if is_new {
            process.image = inherited.unwrap_or_default();
            self.tell(thread.pid, Change::Image(self.processes[&thread.pid].image.clone()));
            self.look_at(thread, timing);
        }
        self.arm(thread);
    }

    pub fn remove(&mut self, Thread { pid, tid }: Thread) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        let group = process.threads.remove(&tid).and_then(|task| task.group);
        let (is_last, image) = (process.threads.is_empty(), process.image.clone());
        if let Some((mut group, ring_bytes)) = group {
            group.switch(self.opener, false);
            self.count(&image, &mut group);
            self.ring_bytes -= ring_bytes;
            self.tell(pid, Change::ThreadEnded(tid));
        }
        if is_last {
            self.processes.remove(&pid);
            self.tell(pid, Change::ProcessEnded);
        }
    }

    pub fn remove_process(&mut self, pid: Pid) {
        let threads =
            self.processes.get(&pid).map(|process| Vec::from_iter(process.threads.keys().copied()));
        threads.into_iter().flatten().for_each(|tid| self.remove(Thread { pid, tid }));
    }

    /// Removes all probes, for good.
    pub fn stop(&mut self) {
        self.is_stopped = true;
        self.threads().into_iter().for_each(|thread| self.remove(thread));
    }

    /// The thread is stopped in the loader's hook.
    pub fn follow_loader(&mut self, thread: Thread) {
        let Some(process) = self.processes.get_mut(&thread.pid) else { return };
        let trap = process.threads.get_mut(&thread.tid).and_then(|it| it.loader_trap.as_mut());
        // Further hits mean that the signal was blocked for a time.
        let is_late =
            trap.is_some_and(|(trap, seen)| std::mem::replace(seen, hits(trap)) + 1 < *seen);
        if is_late {
            return self.catch_up(thread);
        }
        let state = process.image.loader.and_then(|loader| loader.state);
        if state.is_none_or(|address| {
            memory::read(thread.tid, address, 4).iter().all(|&byte| byte == 0)
        }) {
            self.look_at(thread, Timing::InTime);
        }
    }

    /// Looks for libraries that the thread may have loaded without stopping: it has no breakpoint to
    /// spare, or blocks the signal. `is_held` says that no stop can be on its way.
    pub fn check_loader(&mut self, thread: Thread, is_held: bool) {
        let Some(process) = self.processes.get_mut(&thread.pid) else { return };
        let is_first = process.threads.keys().next() == Some(&thread.tid);
        let Some(task) = process.threads.get_mut(&thread.tid) else { return };
        let is_due = match &mut task.loader_trap {
            Some((trap, seen)) => {
                let now = hits(trap);
                let is_sure = std::mem::replace(&mut task.is_suspect, now != *seen) || is_held;
                is_sure && std::mem::replace(seen, now) != now
            }
            None => is_first && process.image.loader.is_some(),
        };
        match (is_due, task.loader_trap.is_some()) {
            (true, true) => self.catch_up(thread),
            (true, false) => self.look_at(thread, Timing::Late),
            (false, _) => {}
        }
    }

    fn catch_up(&mut self, thread: Thread) {
        let probes =
            self.processes.get(&thread.pid).into_iter().flat_map(|it| it.image.probes.values());
        let probed = BTreeSet::from_iter(probes.flat_map(|probe| probe.entered()));
        self.never_missed =
            Some(self.never_missed.as_ref().map_or(probed.clone(), |before| before & &probed));
        self.look_at(thread, Timing::Late);
    }

    /// The entries of each function, and why some may be missing. `of_all` holds for every function.
    pub fn finish(
        mut self,
        of_all: Option<Missed>,
    ) -> (BTreeMap<FunctionId, u64>, BTreeMap<FunctionId, Missed>) {
        for function in 0..self.planner.functions.len() {
            let is_late =
                self.never_missed.as_ref().is_some_and(|never| !never.contains(&function));
            if let Some(why) = of_all.clone().or(is_late.then_some(Missed::Late)) {
                self.missed.entry(function).or_insert(why);
            }
        }
        (self.entries, self.missed)
    }

    pub fn look_at(&mut self, thread @ Thread { pid, tid }: Thread, timing: Timing) {
        let mut mappings = Inspector::new(thread).executable_mappings();
        mappings.retain(|it| it.identity != Identity::Unknown || it.path == b"[vdso]");
        let Some(process) = self.processes.get_mut(&pid) else { return };
        if mappings.is_empty() || (mappings == process.image.mappings && !process.is_loading) {
            return;
        }
        let image = Arc::new(self.planner.image(tid, mappings, timing == Timing::AtExec));
        process.is_loading = timing == Timing::AtExec && image.loader.is_some();
        let before = std::mem::replace(&mut process.image, image.clone());
        let new = image
            .probes
            .iter()
            .filter(|(address, _)| timing == Timing::Late && !before.probes.contains_key(address));
        for function in new.flat_map(|(_, probe)| probe.entered()) {
            self.missed.entry(function).or_insert(Missed::Late);
        }
        let threads = Vec::from_iter(process.threads.keys().copied());
        self.tell(pid, Change::Image(image));
        threads.into_iter().for_each(|tid| self.arm(Thread { pid, tid }));
    }

    fn arm(&mut self, thread @ Thread { pid, tid }: Thread) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        let (image, Some(mut task)) = (process.image.clone(), process.threads.remove(&tid)) else {
            return;
        };
        let is_armed =
            task.group.as_ref().map_or(image.probes.is_empty(), |(group, _)| group.has(&image));
        if !is_armed {
            // A breakpoint is better spent on a function.
            task.loader_trap.take_if(|_| self.opener.uprobes.is_none());
            match self.arm_group(thread, &mut task, &image) {
                Ok(()) => {}
                Err(ProbeRefusal::Kernel(Refusal::Gone)) if memory::maps(tid).is_empty() => {}
                Err(ProbeRefusal::Kernel(Refusal::Gone)) => self.miss(&image, &Missed::Late),
                Err(why) => self.miss(&image, &Missed::Refused(why)),
            }
        }
        if task.loader_trap.is_none() {
            task.loader_trap = self.open_trap(tid, &image).map(|trap| (trap, 0));
        }
        self.processes.entry(pid).or_default().threads.insert(tid, task);
    }

    fn arm_group(
        &mut self,
        thread: Thread,
        task: &mut Task,
        image: &Image,
    ) -> Result<(), ProbeRefusal> {
        let group = match &mut task.group {
            Some((group, _)) => group,
            none => {
                let (group, ring) = Group::open(self.opener, thread.tid, self.next_ring_bytes())?;
                let bytes = ring.as_ref().map_or(0, |(_, bytes)| *bytes);
                self.ring_bytes += bytes;
                let _ = ring.map(|(ring, _)| self.reader.send(Message::Ring(thread, ring)));
                &mut none.insert((group, bytes)).0
            }
        };
        self.count(image, group);
        let armed = group.arm(self.opener, image);
        group.switch(self.opener, true);
        armed
    }

    fn next_ring_bytes(&self) -> usize {
        let all = if geteuid().is_root() { ROOTS_RING_BYTES } else { USERS_RING_BYTES };
        let share = match self.ring_bytes {
            0 => FIRST_RING_BYTES.min(all / 2),
            used => (FIRST_RING_BYTES / 4).min(all.saturating_sub(used) / 8),
        };
        1 << share.max(LEAST_RING_BYTES).ilog2()
    }

    fn open_trap(&self, tid: Pid, image: &Image) -> Option<File> {
        let place = image.loader.map(|loader| (&image.mappings[loader.mapping], loader.address))?;
        let trap = self
            .opener
            .open_probe(Attr { period: 1, ..Attr::default() }, (tid, None), place)
            .ok()?;
        syscall::signal_at_each_sample(&trap, tid, STOP_SIGNAL).ok()?;
        self.opener.backend.kernel.switch(&trap, true).ok().map(|()| trap)
    }

    fn count(&mut self, image: &Image, group: &mut Group) {
        if !group.count(&mut self.entries) {
            self.miss(image, &Missed::Multiplexed);
        }
    }

    fn miss(&mut self, image: &Image, why: &Missed) {
        let functions = image.probes.values().flat_map(|probe| probe.entered());
        self.missed.extend(functions.map(|function| (function, why.clone())));
    }
}

fn hits(trap: &File) -> u64 {
    syscall::read_values(trap).ok().flatten().map_or(0, |[hits]| hits)
}
