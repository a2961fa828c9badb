//! Follows a run and empties the rings, and does nothing slower than that.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::blocked::{self, BlockedThreads};
use super::buffers::{Buffers, Stream};
use super::command_cgroup::CommandCgroup;
use super::context_swap::SwapGuard;
use super::inspectors::Inspectors;
use super::merger::Merger;
use super::open_event::OpenEvent;
use super::priority::RaisedPriority;
use super::syscall::{self, Kernel};
use super::totals::Totals;
use super::{synthesize, unsampled_programs};
use crate::backend::{Caveat, Inspector, RecordSink, Sampled, Sampler, SwitchTracking};
use crate::bytes::ByteOrder;
use crate::child::Outcome;
use crate::host::{self, tasks};
use crate::perf_data::decoder::Decoder;
use crate::sample::attr::{field, flag};
use crate::sample::{EventDescription, KERNEL_PID, Progress, Record, Sideband, Stamp};
use crate::scope::{Scope, Subject, Watch};

/// Short, so that the recorder opens a short-lived process's binaries while they are still there.
const PASS_INTERVAL: Duration = Duration::from_millis(20);
/// At a low rate, waking is most of the recorder's cost, so it makes one pass a period, up to this.
const LOW_RATE_PASS_INTERVAL: Duration = Duration::from_millis(60);
/// Passes begin this close together and draw apart, so that the recorder soon knows what a new program needs.
const FIRST_PASS_INTERVAL: Duration = Duration::from_millis(1);

/// All that is open on the subject.
pub struct Attachment {
    /// The recording's events, then those that serve them, and last the tracker.
    pub events: Vec<OpenEvent>,
    /// How many of them the recording has.
    pub shown: usize,
    pub switch_tracking: Option<SwitchTracking>,
    pub swap_guard: Option<SwapGuard>,
    pub cgroup: Option<CommandCgroup>,
    pub caveats: Vec<Caveat>,
    /// Set if each sample wakes its ring's reader: how long the ring can be left alone.
    pub time_to_fill: Option<Duration>,
}

impl Attachment {
    fn follows_waits(&self) -> bool {
        self.switch_tracking.as_ref().is_some_and(|tracking| tracking.follows_waits)
    }
}

pub struct Drain<'k> {
    kernel: &'k dyn Kernel,
    attachment: Attachment,
    merger: Merger,
    totals: Totals,
    /// What was already running at the start.
    synthesized: Vec<Record>,
    /// A cgroup's events are on before the command's exec, and would sample our launcher.
    awaits_exec: bool,
    inspectors: Option<Inspectors>,
}

impl<'k> Drain<'k> {
    /// Starts whatever has no exec to start it.
    pub fn start(
        kernel: &'k dyn Kernel,
        scope: &Scope,
        attachment: Attachment,
        buffers: Buffers,
    ) -> Result<Self> {
        let mut decoder = Decoder::new(ByteOrder::NATIVE);
        for event in &attachment.events {
            for (target, file) in event.all_files() {
                let buffer = target.cpu.and_then(|cpu| buffers.find(event.stream, cpu));
                let owner = &buffer.context("a CPU has no buffer")?.owner;
                syscall::redirect(file, owner).context("cannot connect an event to its buffer")?;
            }
            let ids: io::Result<Vec<_>> = event.all_files().map(|it| syscall::id(&it.1)).collect();
            decoder.add_event(event.description.attr.clone(), ids?);
        }
        let follows_waits = attachment.follows_waits();
        let mut drain = Self {
            kernel,
            merger: Merger::new(
                buffers,
                decoder,
                &attachment.events,
                attachment.shown,
                follows_waits,
            ),
            awaits_exec: attachment.cgroup.is_some(),
            attachment,
            totals: Totals::new(scope),
            synthesized: Vec::new(),
            inspectors: None,
        };
        let is_running = scope.subject != Subject::Command;
        if is_running {
            drain.start_following(scope)?;
        }
        match scope.starts_paused {
            true => {}
            false if is_running || drain.awaits_exec => drain.switch(true)?,
            false => drain.merger.note_at(host::monotonic_time(), Progress::Enabled(true)),
        }
        Ok(drain)
    }

    fn start_following(&mut self, scope: &Scope) -> Result<()> {
        for event in self.attachment.events.iter().filter(|event| is_follower(event)) {
            let time = host::monotonic_time();
            event.switch(self.kernel, true)?;
            let first_cpu = event.files.first().map(|(target, _)| target.cpu);
            let tasks = event.files.iter().filter(|(target, _)| Some(target.cpu) == first_cpu);
            for (target, _) in tasks.filter(|_| event.stream == Stream::Switches) {
                if let Some(pid) = tasks::process_of(target.pid) {
                    let stamp = Stamp { pid, tid: target.pid, time, ..Stamp::default() };
                    self.merger.note(stamp, Progress::Attached);
                }
            }
        }
        self.synthesized = synthesize::existing_tasks(scope);
        Ok(())
    }

    fn switch(&mut self, on: bool) -> Result<()> {
        if on {
            self.switch_events(true)?;
        }
        self.totals.switch(on);
        self.merger.note_at(host::monotonic_time(), Progress::Enabled(on));
        if on { Ok(()) } else { self.switch_events(false) }
    }

    fn switch_events(&self, on: bool) -> Result<()> {
        let mut events = self.attachment.events.iter().filter(|event| !is_follower(event));
        events.try_for_each(|event| event.switch(self.kernel, on))
    }

    /// Acts on the forks and execs among `records`.
    fn follow(&mut self, records: &mut Vec<Record>, is_paused: bool) -> Result<()> {
        let mut has_left_cgroup = false;
        records.retain(|record| {
            let Attachment { swap_guard, cgroup, events, .. } = &mut self.attachment;
            if let Some(guard) = swap_guard.as_mut().filter(|_| !events[0].is_on_cgroup()) {
                guard.follow(self.kernel, record);
            }
            if let Record::Sideband(stamp, Sideband::Comm { exec: true, .. }) = record {
                self.awaits_exec = false;
                has_left_cgroup |= cgroup.as_ref().is_some_and(|cgroup| {
                    !has_left_cgroup && events[0].is_on_cgroup() && cgroup.was_left_by(stamp.pid)
                });
            }
            !(self.awaits_exec && matches!(record, Record::Sample(_)))
        });
        if has_left_cgroup {
            self.switch_events(false)?;
            for event in self.attachment.events.iter_mut().filter(|event| !is_follower(event)) {
                std::mem::swap(&mut event.files, &mut event.standby);
            }
            self.switch_events(!is_paused)?;
        }
        Ok(())
    }

    /// They cost the program a switch at each sample, so they run only while they are wanted.
    fn inspect(&mut self, inspector: &Arc<dyn Inspector>, records: &mut [Record], is_last: bool) {
        let is_running = self.inspectors.as_ref().is_some_and(Inspectors::is_running);
        if let Some(inspectors) = &mut self.inspectors {
            if is_last || !inspector.is_wanted() {
                inspectors.stop();
            }
            inspectors.complete(records);
        }
        if !is_running && !is_last && inspector.is_wanted() {
            let Merger { buffers, decoder, .. } = &self.merger;
            self.inspectors = Inspectors::start(buffers, decoder, inspector).ok();
        }
    }

    fn finish(self, outcome: Outcome, sink: &mut dyn RecordSink) -> Result<Sampled> {
        let Attachment { events, shown, caveats, .. } = self.attachment;
        let stamp = Stamp { time: host::monotonic_time(), ..Stamp::default() };
        let (mut records, mut counter_times) = (Vec::new(), Vec::new());
        for (index, event) in events[..shown].iter().enumerate() {
            let total = self.totals.of(event, events.len(), &outcome)?;
            let counted = total.map(|total| Sideband::Progress(Progress::Counted(total)));
            records.extend(counted.map(|it| Record::Sideband(Stamp { event: index, ..stamp }, it)));
            counter_times.push(event.counter_time(events.len())?);
        }
        records.push(Record::Sideband(stamp, Sideband::Progress(Progress::RunEnded)));
        sink.accept(records);
        Ok(Sampled { outcome, caveats, counter_times })
    }
}

/// Whether it reports on the tasks rather than samples them, and so is never paused.
fn is_follower(event: &OpenEvent) -> bool {
    matches!(event.stream, Stream::Tracking | Stream::Switches | Stream::Wakeups)
}

impl Sampler for Drain<'_> {
    fn events(&self) -> Vec<EventDescription> {
        let Attachment { events, shown, .. } = &self.attachment;
        let mut shown = Vec::from_iter(events[..*shown].iter().map(|it| it.description.clone()));
        // That is where a recording has the causes of its waits.
        shown[0].attr.sample_type |= if self.attachment.follows_waits() { field::RAW } else { 0 };
        shown
    }

    fn switch_tracking(&self) -> Option<SwitchTracking> {
        self.attachment.switch_tracking.clone()
    }

    fn run(mut self: Box<Self>, watch: &mut Watch, sink: &mut dyn RecordSink) -> Result<Sampled> {
        let _priority = RaisedPriority::begin();
        if self.events().iter().any(|event| !event.attr.has(flag::EXCLUDE_KERNEL)) {
            let stamp = Stamp { pid: KERNEL_PID, ..Stamp::default() };
            let mappings = host::kernel::mappings().into_iter();
            sink.accept(
                mappings
                    .map(|mapping| Record::Sideband(stamp, Sideband::Mapping(mapping)))
                    .collect(),
            );
        }
        sink.accept(std::mem::take(&mut self.synthesized));
        let time_to_fill = self.attachment.time_to_fill;
        let inspector = sink.inspector().filter(|_| time_to_fill.is_some());
        let attr = &self.attachment.events[0].description.attr;
        let period = attr.fixed_period(attr.is_clock()).filter(|_| attr.is_clock()).unwrap_or(0);
        let period = Duration::from_nanos(period);
        let is_low_rate = period > PASS_INTERVAL && !self.attachment.follows_waits();
        let interval = period.clamp(PASS_INTERVAL, LOW_RATE_PASS_INTERVAL);
        let longest_pause = time_to_fill.map_or(interval, |time| interval.min(time / 3));
        let examiner = sink.inspector().filter(|_| self.attachment.follows_waits());
        let stack_bytes = self.attachment.events[0].description.attr.user_stack_bytes as usize;
        let mut blocked = examiner.as_ref().map(|it| BlockedThreads::new(it.begin(), stack_bytes));
        let longest_pause = blocked.as_ref().map_or(longest_pause, |_| blocked::PASS_INTERVAL);
        // Nothing is needed before a program's first sample, which at a low rate is far off.
        let shortest_pause = if is_low_rate { period } else { period / 3 };
        let shortest_pause = shortest_pause.min(longest_pause).max(FIRST_PASS_INTERVAL);
        let mut latest_news = Instant::now();
        let waking = self.merger.buffers.all.iter().filter(|buffer| match buffer.stream {
            Stream::Samples => time_to_fill.is_none(),
            stream => !matches!(stream, Stream::SwitchStacks | Stream::Wakeups),
        });
        let owners: Vec<_> = waking.map(|buffer| buffer.owner.clone()).collect();
        let mut wakers: Vec<_> = owners.iter().map(|owner| owner.as_fd()).collect();
        loop {
            let pause = (latest_news.elapsed() / 4).min(longest_pause).max(shortest_pause);
            let outcome = watch.wait(&mut wakers, Some(pause))?;
            let outcome = outcome.map(|outcome| watch.conclude(outcome));
            match outcome {
                // What outlives the run would go on filling the rings.
                Some(_) => self.switch(false)?,
                None => watch.steer(&mut |on| self.switch(on))?,
            }
            while let Some(sample) = sink.spare_sample() {
                self.merger.decoder.recycle(sample);
            }
            let mut notice = |record: &Record| {
                blocked.iter_mut().for_each(|blocked| blocked.notice(record));
                if let Record::Sideband(stamp, sideband) = record
                    && inspector.as_ref().is_some_and(|inspector| inspector.awaits(stamp, sideband))
                {
                    latest_news = Instant::now();
                }
            };
            let mut records =
                self.merger.pass(&self.attachment.events, outcome.is_some(), &mut notice)?;
            if let Some(blocked) = blocked.as_mut().filter(|_| !watch.is_paused()) {
                blocked.examine().into_iter().for_each(|sample| self.merger.add(sample));
                for (&cpu, rate) in &mut self.merger.switch_rates {
                    rate.disable_while_closed(self.kernel, &self.attachment.events, cpu);
                }
            }
            if let Some(inspector) = &inspector {
                self.inspect(inspector, &mut records, outcome.is_some());
            }
            self.follow(&mut records, watch.is_paused() || outcome.is_some())?;
            if is_low_rate {
                unsampled_programs::drop_mappings(&mut records);
            }
            let accepted = sink.accept(records);
            match outcome {
                Some(outcome) => return self.finish(outcome, sink),
                None if !accepted => watch.request_stop(),
                None => {}
            }
        }
    }
}
