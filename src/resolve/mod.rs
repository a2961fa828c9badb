//! Makes sense of records, whether they come from a running sampler or from a file: it follows the
//! address spaces, unwinds the stacks, and accounts for the time that no sample stands for.

mod causes;
mod coverage;
mod inspector;
mod jit_files;
mod processes;
mod short_copies;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests;
mod timeline;
mod waits;
mod wakers;

use std::io;

use foldhash::HashSet;

pub use jit_files::{JitFiles, Provenance};
pub use processes::Processes;

use crate::backend::SwitchTracking;
use crate::binary::Search;
use crate::sample::{EventDescription, Record, Sample, Sideband, Stamp};
use crate::scope::Subject;
use coverage::Coverage;
use timeline::Timeline;
use waits::Output;

/// Takes records that have been resolved.
pub trait Sink {
    fn sample(&mut self, sample: &Sample, processes: &mut Processes) -> io::Result<()>;

    fn sideband(&mut self, stamp: &Stamp, sideband: &Sideband) -> io::Result<()>;
}

pub struct Resolver {
    pub processes: Processes,
    /// A sampler's further events serve the timeline alone.
    events: usize,
    timeline: Option<Timeline>,
    coverage: Coverage,
    /// The samples that those two have made, on their way to the sink.
    made: Vec<Sample>,
}

impl Resolver {
    pub fn live(
        events: &[EventDescription],
        switches: Option<SwitchTracking>,
        search: Search,
        subject: &Subject,
    ) -> Self {
        Self {
            processes: Processes::live(search, *subject == Subject::Command),
            events: events.len(),
            timeline: switches.map(|switches| Timeline::new(&events[0].attr, switches)),
            coverage: Coverage::new(events),
            made: Vec::new(),
        }
    }

    /// The records of a file have been accounted for by its recorder.
    pub fn recorded(processes: Processes) -> Self {
        let coverage = Coverage::new(&[]);
        Self { processes, events: usize::MAX, timeline: None, coverage, made: Vec::new() }
    }

    pub fn resolve(&mut self, records: &mut [Record], sink: &mut impl Sink) -> io::Result<()> {
        // A sample need not wait its turn unless a record before it changes its process.
        let mut changed = HashSet::default();
        let independent = records.iter_mut().filter_map(|record| match record {
            Record::Sample(sample) => {
                let Stamp { event, pid, .. } = sample.stamp;
                (sample.register_mask.is_some() && event < self.events && !changed.contains(&pid))
                    .then_some(&mut **sample)
            }
            Record::Sideband(stamp, sideband) => {
                let changes = self.processes.spaces.is_changed_by(stamp.pid, sideband);
                changed.extend(changes.then_some(stamp.pid));
                None
            }
        });
        let mut independent: Vec<_> = independent.collect();
        self.processes.unwind_ahead(&mut independent);
        records.iter_mut().try_for_each(|record| self.resolve_next(record, sink))
    }

    fn resolve_next(&mut self, record: &mut Record, sink: &mut impl Sink) -> io::Result<()> {
        let Self { processes, events, timeline, coverage, made } = self;
        if let Some(timeline) = timeline {
            timeline.follow(record, &mut Output { processes, coverage, samples: made });
        }
        coverage.follow(record, made);
        // These go first, as they belong to the address space that an exec or an exit is to end.
        made.drain(..).try_for_each(|sample| sink.sample(&sample, processes))?;
        match record {
            Record::Sample(sample) if sample.stamp.event < *events => {
                processes.unwind(sample);
                sink.sample(sample, processes)
            }
            Record::Sample(_) => Ok(()),
            Record::Sideband(stamp, _) if stamp.event >= *events => Ok(()),
            Record::Sideband(_, Sideband::SwitchIn | Sideband::SwitchOut { .. }) => Ok(()),
            Record::Sideband(_, Sideband::Progress(_)) => Ok(()),
            Record::Sideband(stamp, sideband) => {
                processes.follow(stamp, sideband);
                sink.sideband(stamp, sideband)
            }
        }
    }

    /// Hands over the time that is otherwise held until it ends, as that of a long wait is.
    pub fn flush(&mut self, sink: &mut impl Sink) -> io::Result<()> {
        let Self { processes, timeline, coverage, made, .. } = self;
        if let Some(timeline) = timeline {
            timeline.flush(&mut Output { processes, coverage, samples: made });
        }
        coverage.release(u64::MAX, made);
        made.drain(..).try_for_each(|sample| sink.sample(&sample, processes))
    }
}
