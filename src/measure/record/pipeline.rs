//! The unwinding thread's work: resolve the records, write them, and pass each piece on to be named.

use std::io;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::naming::Unnamed;
use super::output::{Delivery, Ended, Output};
use crate::child::Signals;
use crate::host;
use crate::measure::queue::Receiver;
use crate::perf_data::Clocks;
use crate::perf_data::appendix::Appendix;
use crate::resolve::{Processes, Resolver, Sink};
use crate::sample::{
    Growth, Marker, Record, Run, Sample, SampleStats, Sideband, Stamp, UNKNOWN_PID,
};

/// The most that a killed recorder loses, beyond what is still in the rings.
const FLUSH_INTERVAL: Duration = Duration::from_millis(500);
/// A wait is written when it ends, or in pieces of this length, so that a kill does not lose it all.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// When no record comes, none that is older than this is still on its way.
const QUIET_NANOSECONDS: u64 = 100_000_000;

#[derive(Clone, Copy, Default)]
pub struct EventTotal {
    /// Those taken at its own overflows.
    pub samples: u64,
    /// The sum of its periods.
    pub period: u64,
    /// The part of that which no sample covers.
    pub unsampled: u64,
}

#[derive(Default)]
pub struct Progress {
    pub stats: SampleStats,
    /// By event.
    pub totals: Vec<EventTotal>,
    /// Those that are in the files or the pipe, and the pieces that they are in.
    pub stored_samples: u64,
    pub pieces: u64,
    pub reached_max_size: bool,
    /// Whether `--overwrite` ever kept less time than it was to.
    pub backlog_was_full: bool,
}

pub struct Pipeline {
    pub outputs: Vec<Output>,
    pub progress: Progress,
    /// What the pieces say that they are of. `None` if they are to have no names.
    pub title: Option<Vec<String>>,
    pub max_bytes: Option<u64>,
    pub to_name: SyncSender<(Unnamed, Delivery)>,
}

impl Sink for Pipeline {
    fn sample(&mut self, sample: &Sample, processes: &mut Processes) -> io::Result<()> {
        let is_unsampled = sample.marker() == Some(Marker::Unsampled);
        for Growth { event, amount } in sample.weights() {
            let total = &mut self.progress.totals[event];
            total.period = total.period.saturating_add(amount);
            total.unsampled += if is_unsampled { amount } else { 0 };
        }
        self.progress.totals[sample.stamp.event].samples += u64::from(!is_unsampled);
        self.progress.stats.add_sample(sample);
        // What is found missing when the run ends may be of any piece.
        let is_timeless = is_unsampled && sample.stamp.tid == UNKNOWN_PID;
        let mut outputs = self.outputs.iter_mut().filter(|it| !is_timeless || it.has_all());
        outputs.try_for_each(|output| output.piece.sample(sample, processes))
    }

    fn sideband(&mut self, stamp: &Stamp, sideband: &Sideband) -> io::Result<()> {
        self.progress.stats.add_sideband(sideband);
        self.outputs.iter_mut().try_for_each(|output| output.piece.sideband(stamp, sideband))
    }
}

impl Pipeline {
    /// Returns when the sampler is done, at the greatest size, or at the first failed write.
    pub fn run(
        &mut self,
        queue: Receiver,
        resolver: &mut Resolver,
        signals: &Signals,
    ) -> Result<()> {
        let (mut flushed, mut waits_cut) = (Instant::now(), Instant::now());
        // All the records up to `horizon` have been written. A request waits for those before it.
        let (mut horizon, mut requested_at, mut ended_bytes) = (0, None, 0);
        while let Some(mut records) = queue.next(FLUSH_INTERVAL.saturating_sub(flushed.elapsed())) {
            resolver.resolve(&mut records, self)?;
            let now = host::monotonic_time();
            let latest = records.last().map_or(now.saturating_sub(QUIET_NANOSECONDS), Record::time);
            horizon = latest.min(now).max(horizon);
            queue.hand_back(records);
            if signals.take_snapshot_request() {
                requested_at.get_or_insert(now);
            }
            let is_requested = requested_at.take_if(|time| *time <= horizon).is_some();
            ended_bytes += self.cut_what_is_due(horizon, is_requested, resolver)?;
            if waits_cut.elapsed() >= LONGEST_WAIT {
                resolver.flush(self)?;
                if !self.outputs.iter().all(Output::is_whole) {
                    let awaiting = self.outputs.iter().flat_map(Output::awaiting_names);
                    resolver.processes.forget_unused(awaiting.map(|place| place.module));
                }
                waits_cut = Instant::now();
            }
            if flushed.elapsed() >= FLUSH_INTERVAL {
                self.flush()?;
                flushed = Instant::now();
            }
            let stored = self.outputs.iter().filter(|it| it.is_stored());
            let bytes = ended_bytes + stored.map(|it| it.piece.writer.bytes_written()).sum::<u64>();
            if self.max_bytes.is_some_and(|most| bytes >= most) {
                self.progress.reached_max_size = true;
                break;
            }
        }
        Ok(self.flush()?)
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut stored =
            self.outputs.iter_mut().filter(|it| it.is_stored() && it.backlog().is_none());
        stored.try_for_each(|output| output.piece.writer.flush())
    }

    /// Returns how much had been written to the files that have ended.
    fn cut_what_is_due(
        &mut self,
        now: u64,
        is_requested: bool,
        resolver: &mut Resolver,
    ) -> Result<u64> {
        let mut bytes = 0;
        for index in 0..self.outputs.len() {
            let Some(cut) = self.outputs[index].due(now, is_requested) else { continue };
            resolver.flush(self)?;
            let (output, now) = (&mut self.outputs[index], host::clocks().at(now));
            if let Some(ended) = output.cut(cut, now)? {
                bytes += if output.is_stored() { ended.writer.bytes_written() } else { 0 };
                self.pass_on(ended, now, None, &mut resolver.processes)?;
            }
        }
        Ok(bytes)
    }

    /// `of_run` is for the last piece, and is narrowed to it unless that is the only one.
    fn pass_on(
        &mut self,
        Ended { writer, contents, delivery }: Ended,
        now: Clocks,
        of_run: Option<(&Appendix, bool)>,
        processes: &mut Processes,
    ) -> Result<()> {
        if !matches!(delivery, Delivery::HandOver(_)) {
            self.progress.stored_samples += contents.samples;
            self.progress.pieces += 1;
        }
        let appendix =
            self.title.clone().map(|command| {
                let wall_time = now.monotonic.saturating_sub(contents.began.monotonic);
                let own = Run { command, wall_time, repeats: 1, ..Run::default() };
                let Some((
                    Appendix { run, counter_times, left_running, has_shown_notes, .. },
                    has_all,
                )) = of_run
                else {
                    return Appendix { run: own, ..Appendix::default() };
                };
                Appendix {
                    run: if has_all {
                        run.clone()
                    } else {
                        Run { ending: run.ending.clone(), ..own }
                    },
                    counter_times: counter_times.clone(),
                    left_running: *left_running,
                    has_shown_notes: *has_shown_notes && has_all,
                    ..Appendix::default()
                }
            });
        let unnamed = Unnamed::new(writer, contents, now, appendix, processes);
        self.to_name.send((unnamed, delivery)).map_err(|_| anyhow!("the naming thread has stopped"))
    }

    pub fn finish(mut self, of_run: &Appendix, processes: &mut Processes) -> Result<Progress> {
        let now = host::clocks();
        for output in std::mem::take(&mut self.outputs) {
            self.progress.backlog_was_full |= output.backlog().is_some_and(|it| it.was_cut_short);
            let has_all = output.has_all() && !self.progress.reached_max_size;
            self.pass_on(output.end(now)?, now, Some((of_run, has_all)), processes)?;
        }
        Ok(self.progress)
    }
}
