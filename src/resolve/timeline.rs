//! Follows each thread on and off the CPU, by the scheduler's records of its switches.
//!
//! That gives its time on the CPU exactly, to set against its samples, and under `--wall` its waits.

use foldhash::HashMap;

use super::waits::{Output, ThreadWaits, Waits};
use super::wakers;
use crate::backend::SwitchTracking;
use crate::host::tasks;
use crate::sample::attr::Attr;
use crate::sample::{Marker, Pid, Progress, Record, Sample, Sideband, Stamp};

/// A sweep visits every thread, so it is not made at each pass over the rings.
const SWEEP_NANOSECONDS: u64 = 10_000_000;
/// The record of an exit that has not come after this long was lost.
const EXIT_PATIENCE_NANOSECONDS: u64 = 1_000_000_000;
/// A living thread's unsampled time is handed on in pieces of at least this many periods.
const PIECE_PERIODS: u64 = 10;
/// No switch of threads takes longer, even in a virtual machine.
const SWITCH_NANOSECONDS: u64 = 20_000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Activity {
    /// Until its next switch tells, or a sample, or `/proc`.
    #[default]
    Unknown,
    Running,
    Off(Marker),
}

#[derive(Default)]
struct Thread {
    /// Of its latest record.
    stamp: Stamp,
    activity: Activity,
    /// On the [`Stopwatch`], the time up to which it has been accounted for.
    since: u64,
    /// Its time on the CPU, less its samples and what has been handed on.
    unsampled: i64,
    /// A bit for each CPU that it has run on, since it has begun a period on each.
    cpus: u64,
    waits: ThreadWaits,
}

/// Runs only while the events are on.
#[derive(Default)]
struct Stopwatch {
    before: u64,
    on_since: Option<u64>,
}

impl Stopwatch {
    fn at(&self, time: u64) -> u64 {
        self.before + self.on_since.map_or(0, |since| time.saturating_sub(since))
    }
}

pub struct Timeline {
    threads: HashMap<Pid, Thread>,
    accounts: Accounts,
    is_losing_switches: bool,
    latest_time: u64,
    latest_sweep: u64,
}

/// Where the threads' time goes.
struct Accounts {
    tracking: SwitchTracking,
    period: u64,
    stopwatch: Stopwatch,
    waits: Option<Waits>,
    /// Of all threads, in this run.
    on_cpu: u64,
    /// The sum of their unsampled times. One thread can be given a sample that was due to another.
    unsampled: i64,
}

impl Timeline {
    /// `clock` is the first event.
    pub fn new(clock: &Attr, tracking: SwitchTracking) -> Self {
        let waits = tracking.follows_waits.then(|| Waits::new(clock, tracking.samples_switches));
        let period = clock.clock_period();
        Self {
            threads: HashMap::default(),
            accounts: Accounts {
                tracking,
                period,
                stopwatch: Stopwatch::default(),
                waits,
                on_cpu: 0,
                unsampled: 0,
            },
            is_losing_switches: false,
            latest_time: 0,
            latest_sweep: 0,
        }
    }

    pub fn follow(&mut self, record: &mut Record, out: &mut Output) {
        self.latest_time = self.latest_time.max(record.time());
        let (stamp, sideband) = match record {
            Record::Sample(sample) => return self.follow_sample(sample, out),
            Record::Sideband(stamp, sideband) => (*stamp, sideband),
        };
        if let Some(waits) = &mut self.accounts.waits {
            waits.children.follow(&stamp, sideband, &out.processes.spaces);
        }
        match *sideband {
            Sideband::SwitchIn | Sideband::SwitchOut { .. } if self.is_losing_switches => {}
            Sideband::SwitchIn => self.switch(stamp, Activity::Running, out),
            Sideband::SwitchOut { preempted } => {
                let why = if preempted { Marker::Preempted } else { Marker::Blocked };
                self.switch(stamp, Activity::Off(why), out)
            }
            Sideband::Fork { parent_pid, .. }
                if self.accounts.tracking.scope.follows_new_task(stamp.pid == parent_pid) =>
            {
                self.begin(stamp, Activity::Off(Marker::Preempted))
            }
            Sideband::Comm { exec: true, .. } => self.exec(stamp, out),
            Sideband::Exit => {
                if let Some(mut thread) = self.threads.remove(&stamp.tid) {
                    thread.activity = Activity::Running;
                    self.accounts.close(thread, stamp.time, self.is_losing_switches, out);
                }
            }
            Sideband::Progress(ref mut progress) => self.follow_progress(stamp, progress, out),
            _ => {}
        }
    }

    fn follow_sample(&mut self, sample: &mut Sample, out: &mut Output) {
        if sample.stamp.event > 0 && !sample.raw.is_empty() {
            return self.follow_wakeup(sample, out);
        }
        let Some(thread) = self.threads.get_mut(&sample.stamp.tid) else { return };
        let is_blocked = thread.activity == Activity::Off(Marker::Blocked);
        match sample.stamp.event {
            _ if sample.blockage.is_some() && !is_blocked => {}
            _ if sample.blockage.is_some() => thread.waits.note_examination(sample, out.processes),
            _ if self.is_losing_switches && self.accounts.waits.is_none() => {}
            0 => {
                self.accounts.add_unsampled(thread, -(sample.period as i64));
                if thread.activity == Activity::Unknown {
                    thread.activity = Activity::Running;
                }
                if thread.activity == Activity::Running && !self.is_losing_switches {
                    self.accounts.advance(thread, sample.stamp.time, out);
                }
            }
            _ if self.accounts.waits.is_some() => thread.waits.note_switch_sample(sample),
            _ => {}
        }
    }

    fn follow_wakeup(&mut self, sample: &mut Sample, out: &mut Output) {
        let (offset, time) = (self.accounts.tracking.woken_thread_offset, sample.stamp.time);
        let woken =
            offset.and_then(|offset| self.threads.get_mut(&wakers::woken_thread(sample, offset)?));
        if let Some(thread) =
            woken.filter(|thread| thread.activity == Activity::Off(Marker::Blocked))
            && thread.waits.note_wakeup(sample)
        {
            self.accounts.advance(thread, time, out);
            thread.waits.begin_queueing(time);
        }
    }

    fn follow_progress(&mut self, stamp: Stamp, progress: &mut Progress, out: &mut Output) {
        let Self { threads, accounts, .. } = self;
        let time = stamp.time;
        match *progress {
            Progress::Attached => self.begin(stamp, Activity::Unknown),
            Progress::Enabled(on) => {
                let before = accounts.stopwatch.at(time);
                accounts.stopwatch = Stopwatch { before, on_since: on.then_some(time) };
                // A wait is stored by its end and its length, so it must not span a pause.
                if !on && accounts.waits.is_some() {
                    self.flush(out);
                }
            }
            Progress::Drained if time >= self.latest_sweep + SWEEP_NANOSECONDS => {
                self.latest_sweep = time;
                self.sweep(PIECE_PERIODS, out);
            }
            Progress::LosingSwitches(is_losing) => {
                let was_losing = std::mem::replace(&mut self.is_losing_switches, is_losing);
                for thread in threads.values_mut() {
                    accounts.cut(thread, time, was_losing, out);
                    thread.activity = Activity::Unknown;
                    thread.waits.forget_stack();
                }
            }
            // The totals come just before the end, and must find every thread accounted for.
            Progress::Counted(_) | Progress::RunEnded => {
                self.sweep(u64::MAX, out);
                for (_, thread) in self.threads.drain() {
                    self.accounts.close(thread, time, self.is_losing_switches, out);
                }
                // The kernel's CPU time has part of each switch in it, and so has the wait.
                let on_cpu = std::mem::take(&mut self.accounts.on_cpu);
                if let (Progress::Counted(total), Some(_)) = (progress, &self.accounts.waits) {
                    *total = on_cpu;
                }
            }
            Progress::Drained => {}
        }
    }

    fn begin(&mut self, stamp: Stamp, activity: Activity) {
        let (stamp, since) = (Stamp { event: 0, ..stamp }, self.accounts.stopwatch.at(stamp.time));
        let mut thread = Thread { stamp, activity, since, ..Thread::default() };
        thread.waits.begin(stamp.time);
        self.threads.insert(stamp.tid, thread);
    }

    /// The kind of switch says what the thread did before it, whatever was known until then.
    fn switch(&mut self, stamp: Stamp, next: Activity, out: &mut Output) {
        let Some(thread) = self.threads.get_mut(&stamp.tid) else {
            return self.begin(stamp, next);
        };
        thread.stamp = Stamp { event: 0, ..stamp };
        thread.cpus |= 1 << (stamp.cpu.unwrap_or(0) % u64::BITS);
        thread.activity = match (next, thread.activity) {
            (Activity::Off(_), _) => Activity::Running,
            (_, Activity::Running) => Activity::Off(Marker::Preempted),
            (_, Activity::Unknown) => Activity::Off(Marker::Blocked),
            (_, off) => off,
        };
        self.accounts.advance(thread, stamp.time, out);
        match std::mem::replace(&mut thread.activity, next) {
            Activity::Off(_) => thread.waits.forget_stack(),
            _ => thread.waits.begin(stamp.time),
        }
    }

    fn exec(&mut self, stamp: Stamp, out: &mut Output) {
        let Self { threads, accounts, .. } = self;
        if let Some(thread) = threads.get_mut(&stamp.tid) {
            return accounts.cut(thread, stamp.time, self.is_losing_switches, out);
        }
        // Either it is the command's first, or a thread has taken its process's id, and left its own.
        let mut is_followed = accounts.tracking.scope.follows_new_task(true);
        for (_, thread) in threads.extract_if(|_, thread| thread.stamp.pid == stamp.pid) {
            accounts.close(thread, stamp.time, self.is_losing_switches, out);
            is_followed = true;
        }
        if is_followed {
            self.begin(stamp, Activity::Running);
        }
    }

    /// Finds out what it can of the threads that have not switched, and hands on the unsampled time
    /// of those that have at least so many `periods` of it.
    fn sweep(&mut self, periods: u64, out: &mut Output) {
        let Self { threads, accounts, latest_time: time, .. } = self;
        if self.is_losing_switches {
            return;
        }
        let mut reads_left = Waits::MAX_READS_PER_SWEEP;
        threads.retain(|&tid, thread| {
            if thread.activity == Activity::Unknown {
                thread.activity = match tasks::state(tid) {
                    None | Some(b'Z' | b'X') => {
                        return accounts.stopwatch.at(*time)
                            < thread.since + EXIT_PATIENCE_NANOSECONDS;
                    }
                    Some(b'R') => Activity::Running,
                    Some(_) => Activity::Off(Marker::Blocked),
                };
                thread.waits.begin(thread.stamp.time);
            }
            match (thread.activity, &accounts.waits) {
                (Activity::Off(why), Some(waits)) => {
                    let stamp = Stamp { time: *time, ..thread.stamp };
                    waits.examine(&mut thread.waits, why, stamp, &mut reads_left, out.processes)
                }
                (Activity::Running, _) => accounts.advance(thread, *time, out),
                _ => {}
            }
            let begun = u64::from(thread.cpus.count_ones().max(1)) * accounts.period;
            let least = periods.saturating_mul(accounts.period);
            accounts.hand_on_unsampled(thread, *time, begun, least, out);
            true
        });
    }

    pub fn flush(&mut self, out: &mut Output) {
        self.sweep(1, out);
        for thread in self.threads.values_mut() {
            self.accounts.cut(thread, self.latest_time, self.is_losing_switches, out);
        }
    }
}

impl Accounts {
    fn add_unsampled(&mut self, thread: &mut Thread, nanoseconds: i64) {
        thread.unsampled += nanoseconds;
        self.unsampled += nanoseconds;
    }

    fn take_elapsed(&self, thread: &mut Thread, time: u64) -> u64 {
        let now = self.stopwatch.at(time).max(thread.since);
        now - std::mem::replace(&mut thread.since, now)
    }

    /// Accounts for what the thread has been doing, up to `time`.
    fn advance(&mut self, thread: &mut Thread, time: u64, out: &mut Output) {
        let length = self.take_elapsed(thread, time);
        let on_cpu = match (thread.activity, &mut self.waits) {
            (Activity::Running, _) => length,
            (Activity::Off(why), Some(waits)) => {
                // A CPU's clock runs during a switch too. What it has sampled is no part of a wait.
                let excess = self.unsampled.min(0).unsigned_abs();
                let switching = excess.min(length).min(SWITCH_NANOSECONDS);
                let stamp = Stamp { time, ..thread.stamp };
                waits.add(&mut thread.waits, why, stamp, length - switching, out);
                switching
            }
            _ => 0,
        };
        self.add_unsampled(thread, on_cpu as i64);
        self.on_cpu += on_cpu;
    }

    /// As [`Self::advance`], and nothing of its waits is held back.
    fn cut(&mut self, thread: &mut Thread, time: u64, is_losing_switches: bool, out: &mut Output) {
        let stamp = Stamp { time, ..thread.stamp };
        if is_losing_switches {
            // On the CPU or off it, nobody can tell. Its samples stand for their part of that time.
            let length = self.take_elapsed(thread, time) as i64;
            let sampled = thread.unsampled.clamp(-length, 0);
            if self.waits.is_some() && length + sampled > 0 {
                self.add_unsampled(thread, -sampled);
                self.on_cpu += sampled.unsigned_abs();
                out.samples.push(Sample::of_marker(
                    Marker::Unsampled,
                    stamp,
                    (length + sampled) as u64,
                ));
            }
        } else if thread.activity != Activity::Unknown {
            self.advance(thread, time, out);
        }
        if let Some(waits) = &mut self.waits {
            waits.empty_pools(&mut thread.waits, stamp, out);
        }
    }

    fn close(&mut self, mut thread: Thread, time: u64, is_losing_switches: bool, out: &mut Output) {
        self.cut(&mut thread, time, is_losing_switches, out);
        self.hand_on_unsampled(&mut thread, time, 0, 1, out);
    }

    /// All but `kept` nanoseconds, if that is at least `least`.
    fn hand_on_unsampled(
        &mut self,
        thread: &mut Thread,
        time: u64,
        kept: u64,
        least: u64,
        out: &mut Output,
    ) {
        let amount =
            u64::try_from(thread.unsampled.min(self.unsampled)).unwrap_or(0).saturating_sub(kept);
        if amount >= least && self.tracking.has_clock_per_thread {
            self.add_unsampled(thread, -(amount as i64));
            out.coverage.add_missing(Stamp { time, cpu: None, ..thread.stamp }, amount);
        }
    }
}
