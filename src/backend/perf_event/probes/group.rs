//! One thread's counters and probes.

use std::collections::BTreeMap;
use std::fs::File;

use super::opener::Opener;
use crate::backend::Refusal;
use crate::backend::perf_event::open_event::values;
use crate::backend::perf_event::ring::Ring;
use crate::backend::perf_event::syscall;
use crate::backend::probing::ProbeRefusal;
use crate::host;
use crate::probe::{FunctionId, Image, MAX_PROBES, Probe};
use crate::sample::{Identity, Pid};

/// An entry copies so much of the stack that about this many calls fit the ring,
const CALLS_PER_RING: usize = 4096;
/// within these bounds. Only a call that lasts can have more of its stack read.
const STACK_BYTES: (usize, usize) = (128, 2048);
/// More than any record takes.
pub const LARGEST_HIT_BYTES: usize = STACK_BYTES.1 + 8 * MAX_PROBES + 2048;

struct Armed {
    address: u64,
    /// The file that is mapped there.
    identity: Identity,
    entered: Vec<FunctionId>,
    _file: File,
    /// Its hits that have been added to the totals.
    counted: u64,
}

pub struct Group {
    tid: Pid,
    /// The thread's CPU time.
    leader: File,
    counters: Vec<File>,
    /// In the order in which reading the group gives them.
    probes: Vec<Armed>,
    /// `None` without a ring, when hits are only counted.
    stack_bytes: Option<u32>,
}

impl Group {
    /// It is switched off. The ring is as large as locked memory allows, up to `ring_bytes`.
    pub fn open(
        opener: &Opener,
        tid: Pid,
        ring_bytes: usize,
    ) -> Result<(Self, Option<(Ring, usize)>), ProbeRefusal> {
        let leader = opener.open_leader(tid)?;
        let counters = opener.open_counters(tid, &leader)?;
        let sizes = std::iter::successors(Some(ring_bytes), |bytes| Some(bytes / 2));
        let mut sizes =
            sizes.take_while(|&bytes| bytes >= host::page_size().max(2 * LARGEST_HIT_BYTES));
        let ring = sizes.find_map(|bytes| Some((Ring::map(&leader, bytes).ok()?, bytes)));
        let stack_bytes = ring
            .as_ref()
            .map(|(_, bytes)| (bytes / CALLS_PER_RING).clamp(STACK_BYTES.0, STACK_BYTES.1) as u32);
        Ok((Self { tid, leader, counters, probes: Vec::new(), stack_bytes }, ring))
    }

    pub fn switch(&self, opener: &Opener, on: bool) {
        // It fails only once the thread is gone.
        let _ = opener.backend.kernel.switch(&self.leader, on);
    }

    /// Whether [`Self::arm`] has nothing to do.
    pub fn has(&self, image: &Image) -> bool {
        self.probes.len() == image.probes.len() && self.probes.iter().all(|it| it.is_in(image))
    }

    /// Leaves it with the image's probes, or else with none. Count it first, as some may go.
    pub fn arm(&mut self, opener: &Opener, image: &Image) -> Result<(), ProbeRefusal> {
        self.probes.retain(|armed| armed.is_in(image));
        let is_armed = |address| self.probes.iter().any(|armed| armed.address == address);
        let mut new: Vec<_> =
            image.probes.iter().filter(|&(&address, _)| !is_armed(address)).collect();
        // A thread that is running must not enter a function whose exits it could miss.
        new.sort_by_key(|(_, probe)| probe.is_entry());
        let armed = match image.probes.len() {
            needed if needed > MAX_PROBES => Err(ProbeRefusal::TooMany),
            needed => new.into_iter().try_for_each(|(&address, probe)| {
                match self.add(opener, image, address, probe) {
                    Err(ProbeRefusal::Kernel(Refusal::Busy)) => {
                        Err(ProbeRefusal::Breakpoints { needed, free: self.probes.len() })
                    }
                    other => other,
                }
            }),
        };
        self.reschedule(opener);
        armed.inspect_err(|_| self.probes.clear())
    }

    /// Since Linux 6.12, a group that is running takes in a member of another PMU only when its own
    /// PMU is next rescheduled. Switching it off and on would miss hits, and a new event does not.
    fn reschedule(&self, opener: &Opener) {
        if let Ok(clock) = opener.open_leader(self.tid) {
            let _ = opener.backend.kernel.switch(&clock, true);
        }
    }

    /// Members that cost each hit as much as further probes would, while they are open.
    pub fn pad(&self, opener: &Opener, members: u64) -> Result<Vec<File>, Refusal> {
        let all: Vec<_> = (0..members)
            .map(|_| opener.open_dummy(self.tid, &self.leader))
            .collect::<Result<_, _>>()?;
        all.iter().for_each(|member| _ = opener.backend.kernel.switch(member, true));
        self.reschedule(opener);
        Ok(all)
    }

    fn add(
        &mut self,
        opener: &Opener,
        image: &Image,
        address: u64,
        probe: &Probe,
    ) -> Result<(), ProbeRefusal> {
        let (mapping, stack_bytes) =
            (&image.mappings[probe.mapping], self.stack_bytes.filter(|_| probe.is_entry()));
        // A goroutine's stack may have moved by the time that we could read it.
        let attr = opener.hit_attr(stack_bytes.unwrap_or(0), probe.is_go && probe.is_entry());
        let file = opener.open_probe(attr, (self.tid, Some(&self.leader)), (mapping, address))?;
        let redirected =
            self.stack_bytes.map_or(Ok(()), |_| syscall::redirect(&file, &self.leader));
        redirected
            .and_then(|()| opener.backend.kernel.switch(&file, true))
            .map_err(|_| Refusal::Gone)?;
        let (identity, entered) = (mapping.identity.clone(), probe.entered().collect());
        self.probes.push(Armed { address, identity, entered, _file: file, counted: 0 });
        Ok(())
    }

    /// Adds the entries since the last time to `totals`. Returns false if the group was not on the
    /// hardware whenever its thread ran.
    pub fn count(&mut self, totals: &mut BTreeMap<FunctionId, u64>) -> bool {
        let members = 1 + self.counters.len() + self.probes.len();
        let values = values(&self.leader, members).unwrap_or_default();
        let [_, enabled, running, _, counts @ ..] = &*values else { return false };
        for (armed, &count) in self.probes.iter_mut().zip(counts.iter().skip(self.counters.len())) {
            let new = count.saturating_sub(std::mem::replace(&mut armed.counted, count));
            armed.entered.iter().for_each(|&function| *totals.entry(function).or_default() += new);
        }
        enabled == running && 1 + counts.len() == members
    }
}

impl Armed {
    fn is_in(&self, image: &Image) -> bool {
        image.probes.get(&self.address).is_some_and(|probe| {
            image.mappings[probe.mapping].identity == self.identity
                && probe.entered().eq(self.entered.iter().copied())
        })
    }
}
