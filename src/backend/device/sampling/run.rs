//! The loop: wait for an overflow, halt a thread, read it and the counters, re-arm, resume.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::time::{ClockId, clock_gettime};

use super::Trigger;
use super::observer::Observer;
use super::pace::SHORTEST_RUN;
use crate::backend::device::{Bank, READ_INTERVAL};
use crate::backend::{Caveat, DeviceCaveat, RecordSink, Sampled, Sampler};
use crate::child::trace::{Halt, Thread, Tracer};
use crate::child::{Outcome, RunningChild};
use crate::sample::{EventDescription, Growth, Record, Sample, Sideband, Stamp};
use crate::scope::Watch;

pub const NO_COMMAND: &str = "sampling this device needs a command";

/// Even with an interrupt to wait for, periods need adapting and wraps counting.
const INTERRUPT_TIMEOUT: Duration = Duration::from_millis(20);
/// The command runs for as long as it was halted, up to this, before it is halted again.
const LONGEST_RESPITE: Duration = Duration::from_millis(2);
/// Records go to the unwinding thread in batches, as waking it disturbs the counters.
const BATCH_INTERVAL: Duration = Duration::from_millis(20);

struct Armed {
    trigger: Trigger,
    at: Instant,
    /// The event's total when it was armed.
    from: u64,
    samples: u64,
}

pub struct Run<'p> {
    bank: Box<dyn Bank + 'p>,
    tracer: Tracer,
    observer: Observer,
    events: &'p [EventDescription],
    armed: Vec<Armed>,
    /// How much of each event's total has gone into samples.
    charged: Vec<u64>,
    last_read: Instant,
    next_halt: Instant,
    records: Vec<Record>,
}

impl<'p> Run<'p> {
    pub fn new(
        bank: Box<dyn Bank + 'p>,
        tracer: Tracer,
        observer: Observer,
        triggers: Vec<Trigger>,
        events: &'p [EventDescription],
    ) -> Self {
        let now = Instant::now();
        let armed = |trigger| Armed { trigger, at: now, from: 0, samples: 0 };
        Self {
            bank,
            tracer,
            observer,
            events,
            armed: triggers.into_iter().map(armed).collect(),
            charged: vec![0; events.len()],
            last_read: now,
            next_halt: now,
            records: Vec::new(),
        }
    }

    fn follow(&mut self, watch: &mut Watch, sink: &mut dyn RecordSink) -> Result<Outcome> {
        if !watch.is_paused() {
            self.switch(true)?;
        }
        let mut last_batch = Instant::now();
        loop {
            watch.steer(&mut |on| self.switch(on))?;
            let (is_paused, until_switch) = (watch.is_paused(), watch.until_next_switch());
            let child = watch.command().context(NO_COMMAND)?;
            let outcome = match is_paused {
                true => {
                    let timeout = until_switch.unwrap_or(Duration::MAX).min(INTERRUPT_TIMEOUT);
                    self.tracer.wait(child, &mut Vec::new(), timeout)?
                }
                false => self.wait(child)?,
            };
            self.note_changes();
            if outcome.is_some() {
                self.bank.stop()?;
            }
            if !is_paused && (outcome.is_some() || Instant::now() >= self.next_halt) {
                self.check_counters(child, sink)?;
            }
            if outcome.is_some() || last_batch.elapsed() >= BATCH_INTERVAL {
                last_batch = Instant::now();
                if !sink.accept(std::mem::take(&mut self.records)) {
                    child.request_stop();
                }
            }
            if let Some(outcome) = outcome {
                return Ok(watch.conclude(outcome));
            }
        }
    }

    fn switch(&mut self, on: bool) -> Result<()> {
        if !on {
            return self.bank.stop();
        }
        self.bank.start()?;
        let now = Instant::now();
        self.armed.iter_mut().for_each(|armed| armed.at = now);
        Ok(())
    }

    fn wait(&mut self, child: &mut RunningChild) -> Result<Option<Outcome>> {
        let respite = self.next_halt.saturating_duration_since(Instant::now());
        let (mut sources, timeout) = match self.bank.interrupt() {
            Some(interrupt) if respite.is_zero() => (vec![interrupt], INTERRUPT_TIMEOUT),
            Some(_) => (Vec::new(), respite),
            None => {
                let next_poll = |armed: &Armed| armed.trigger.pace.next_poll(armed.at.elapsed());
                (Vec::new(), self.armed.iter().map(next_poll).min().unwrap_or(respite).max(respite))
            }
        };
        Ok(self.tracer.wait(child, &mut sources, timeout)?)
    }

    fn check_counters(
        &mut self,
        child: &mut RunningChild,
        sink: &mut dyn RecordSink,
    ) -> Result<()> {
        let overflows = self.bank.overflows()?;
        let is_overdue = |armed: &Armed| armed.trigger.pace.is_overdue(armed.at.elapsed());
        if self.armed.iter().any(|armed| overflows[armed.trigger.event]) {
            return self.sample(&overflows, child, sink);
        }
        if let Some(index) = self.armed.iter().position(is_overdue) {
            let totals = self.read()?;
            self.rearm(index, &totals)?;
        } else if self.last_read.elapsed() >= READ_INTERVAL {
            self.read()?;
        }
        Ok(())
    }

    fn sample(
        &mut self,
        overflows: &[bool],
        child: &mut RunningChild,
        sink: &mut dyn RecordSink,
    ) -> Result<()> {
        let halt = self.tracer.halt_runnable(child)?;
        let halted_at = Instant::now();
        self.note_changes();
        let totals = self.read()?;
        let mut place = Some(match halt {
            // Ctrl-Z suspends the command along with us, but not the counters.
            _ if child.take_suspension() => self.locate(None, sink),
            Halt::Held(thread) => self.locate(Some(thread), sink),
            Halt::NoneRunnable => self.locate(None, sink),
            // The overflow stands, so the next attempt gets its events.
            Halt::Missed => return Ok(()),
        });
        let mut due: Vec<usize> = (0..self.armed.len()).collect();
        due.retain(|&index| overflows[self.armed[index].trigger.event]);
        while let Some(index) = due.pop() {
            let sample = if due.is_empty() { place.take() } else { place.clone() };
            let weighed = sample.and_then(|sample| self.weigh(sample, index, &totals));
            self.records.extend(weighed.map(Record::Sample));
            self.rearm(index, &totals)?;
        }
        let respite = halted_at.elapsed().clamp(SHORTEST_RUN, LONGEST_RESPITE);
        self.tracer.resume();
        self.next_halt = Instant::now() + respite;
        Ok(())
    }

    /// A sample with its place, and as yet no event or weight.
    fn locate(&mut self, halted: Option<Thread>, sink: &mut dyn RecordSink) -> Box<Sample> {
        let mut sample = sink.spare_sample().unwrap_or_default();
        match halted.and_then(|thread| Some((thread, self.observer.observe(thread, &mut sample)?)))
        {
            Some((thread, news)) => {
                news.into_iter().for_each(|sideband| self.tell(thread, sideband));
                sample.stamp = stamp(thread);
            }
            None => *sample = Sample::outside_the_command(0, monotonic_time(), 0),
        }
        sample
    }

    /// Charges the sample with all that is not yet charged. `None` if that is nothing.
    fn weigh(
        &mut self,
        mut sample: Box<Sample>,
        index: usize,
        totals: &[u64],
    ) -> Option<Box<Sample>> {
        let Armed { trigger: Trigger { event, group, .. }, samples, .. } = &mut self.armed[index];
        let growth = |event: usize| totals[event].saturating_sub(self.charged[event]);
        sample.stamp.event = *event;
        sample.period = Some(growth(*event)).filter(|&period| period > 0)?;
        sample.counters.clear();
        sample.counters.extend(group.iter().map(|&event| Growth { event, amount: growth(event) }));
        for &event in group.iter().chain([&*event]) {
            self.charged[event] = totals[event];
        }
        *samples += 1;
        Some(sample)
    }

    fn rearm(&mut self, index: usize, totals: &[u64]) -> Result<()> {
        let Armed { trigger: Trigger { event, pace, .. }, at, from, .. } = &mut self.armed[index];
        pace.observe(totals[*event].saturating_sub(*from), self.last_read.duration_since(*at));
        (*at, *from) = (self.last_read, totals[*event]);
        self.bank.rearm(*event, pace.period())
    }

    fn read(&mut self) -> Result<Vec<u64>> {
        self.last_read = Instant::now();
        self.bank.totals()
    }

    fn note_changes(&mut self) {
        for (thread, change) in self.tracer.take_changes() {
            self.observer.note(thread, &change);
            self.tell(thread, change);
        }
    }

    fn tell(&mut self, thread: Thread, sideband: Sideband) {
        self.records.push(Record::Sideband(stamp(thread), sideband));
    }

    fn caveats(&self, wall_time: Duration) -> Vec<Caveat> {
        let achieved = self.armed.iter().filter(|armed| armed.samples > 0).map(|armed| {
            let Armed { trigger: Trigger { event, pace, .. }, samples, .. } = armed;
            let hertz = u128::from(*samples) * 1_000_000 / wall_time.as_micros().max(1);
            Caveat::Device(DeviceCaveat::RateAchieved {
                event: self.events[*event].name.clone(),
                mean_period: self.charged[*event] / samples,
                hertz: hertz as u64,
                asked: pace.goal(),
            })
        });
        [Caveat::MachineWide].into_iter().chain(achieved).chain(self.bank.caveats()).collect()
    }
}

impl Sampler for Run<'_> {
    fn events(&self) -> Vec<EventDescription> {
        self.events.to_vec()
    }

    fn run(mut self: Box<Self>, watch: &mut Watch, sink: &mut dyn RecordSink) -> Result<Sampled> {
        match self.follow(watch, sink) {
            Ok(outcome) => {
                let caveats = self.caveats(outcome.wall_time);
                Ok(Sampled { outcome, caveats, counter_times: Vec::new() })
            }
            Err(error) => {
                // Nothing measures the command any more, so it is not left to run on unseen.
                self.tracer.resume();
                let child = watch.command().context(NO_COMMAND)?;
                child.request_stop();
                while let Ok(None) = self.tracer.wait(child, &mut Vec::new(), READ_INTERVAL) {}
                sink.accept(std::mem::take(&mut self.records));
                Err(error)
            }
        }
    }
}

fn stamp(Thread { pid, tid }: Thread) -> Stamp {
    Stamp { event: 0, pid, tid, time: monotonic_time(), cpu: None }
}

fn monotonic_time() -> u64 {
    clock_gettime(ClockId::CLOCK_MONOTONIC).map_or(0, |time| Duration::from(time).as_nanos() as u64)
}
