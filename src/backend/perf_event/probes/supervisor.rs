//! Follows the run: serves the tracer's stops, and tells [`Tasks`] what they mean.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::thread::Builder;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::geteuid;

use super::job_control::JobControl;
use super::opener::Opener;
use super::reader;
use super::tasks::{Tasks, Timing};
use crate::backend::perf_event::priority::RaisedPriority;
use crate::backend::perf_event::targets;
use crate::backend::probing::{Change, HitSink, Missed, Moment, Probed, Prober};
use crate::backend::{Caveat, Refusal};
use crate::child::Outcome;
use crate::child::trace::{Stop, Thread, Tracer};
use crate::host::{program, tasks};
use crate::probe::Planner;
use crate::sample::{Pid, Sideband};
use crate::scope::{Scope, Subject, Watch};

/// How often to look for what comes without a stop.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const SOON_AFTER_START: Duration = Duration::from_secs(1);

pub struct Supervisor<'s> {
    opener: &'s Opener<'s>,
    scope: Scope,
    command: Option<Pid>,
    tracer: Tracer,
    /// False if a running process may be measured but not traced, as under Yama or a debugger.
    traces_all: bool,
    left_out: BTreeSet<Pid>,
    caveats: Vec<Caveat>,
    held: Duration,
    /// The new programs that blocked the signal for a stop, which they do not while their loader runs.
    unblocked: BTreeSet<Pid>,
    /// After the tracer, which must have let go before we are suspended.
    job_control: JobControl,
}

type Review<'r> = &'r mut dyn FnMut(&Planner, Moment) -> Result<()>;

impl<'s> Supervisor<'s> {
    pub fn new(opener: &'s Opener, scope: &Scope, command: Option<Pid>) -> Result<Self> {
        let mut tracer = Tracer::supervising(command);
        match (&scope.subject, command) {
            (Subject::Processes(pids), _) => {
                targets::check_running(pids)?;
                if let Some(pid) = pids.iter().find(|&&pid| tasks::is_closed_to_us(pid)) {
                    bail!("cannot probe process {pid}: {}", Refusal::NotOurs);
                }
            }
            (_, pid) => {
                let pid = pid.context("there is no command")?;
                tracer.seize(Thread { pid, tid: pid }).context(
                    "cannot trace the command, as each new thread must wait for its probes; \
                     kernel.yama.ptrace_scope must be at most 1, and no debugger may be attached \
                     to perfmon",
                )?;
            }
        }
        let (scope, left_out, caveats) = (scope.clone(), BTreeSet::new(), Vec::new());
        Ok(Self {
            opener,
            scope,
            command,
            tracer,
            traces_all: true,
            left_out,
            caveats,
            held: Duration::ZERO,
            unblocked: BTreeSet::new(),
            job_control: JobControl::begin(),
        })
    }

    /// Adds the running threads that are new, and returns whether there were any.
    fn adopt_running(&mut self, all: &mut Tasks) -> bool {
        let mut has_new = false;
        for pid in self.scope.processes() {
            if tasks::is_closed_to_us(pid) {
                self.left_out.insert(pid);
                continue;
            }
            for thread in tasks::threads_of(pid).into_iter().map(|tid| Thread { pid, tid }) {
                if !(all.is_stopped || all.has(thread)) && tasks::thread_lives(thread.tid) {
                    // Reading its binaries takes long, and a traced thread waits for us at each signal.
                    all.add(thread, None, Timing::InTime);
                    self.traces_all &=
                        self.tracer.seize(thread).is_ok() || !tasks::thread_lives(thread.tid);
                    has_new = true;
                }
            }
        }
        has_new
    }

    fn look_around(&mut self, all: &mut Tasks) {
        for thread in all.threads() {
            match self.traces_all {
                true => all.check_loader(thread, false),
                false if !tasks::thread_lives(thread.tid) => all.remove(thread),
                false if thread.tid == thread.pid => all.look_at(thread, Timing::Late),
                false => {}
            }
        }
        if !self.traces_all {
            self.adopt_running(all);
        }
    }

    /// Acts on the tracer's news, and on the thread that it holds.
    fn follow_changes(&mut self, all: &mut Tasks) {
        for (thread, change) in self.tracer.take_changes() {
            match change {
                Sideband::Fork { parent_pid, .. } => {
                    all.add(thread, Some(parent_pid), Timing::InTime)
                }
                Sideband::Exit => all.remove(thread),
                Sideband::Comm { .. } => {
                    all.remove_process(thread.pid);
                    self.note_privileges(thread.pid);
                    all.add(thread, None, Timing::AtExec);
                    if all.is_loading(thread.pid) && self.tracer.block_stop_signal(thread, false) {
                        self.unblocked.insert(thread.pid);
                    }
                }
                _ => {}
            }
        }
        match self.tracer.held() {
            Some((thread, Stop::Requested)) => {
                all.follow_loader(thread);
                if !all.is_loading(thread.pid) && self.unblocked.remove(&thread.pid) {
                    self.tracer.block_stop_signal(thread, true);
                }
            }
            Some((thread, Stop::BeforeExit)) => all.check_loader(thread, true),
            Some((Thread { pid, tid }, Stop::AtBreakpoint { pc, stack_pointer })) => {
                all.tell(pid, Change::Interrupted { tid, pc, stack_pointer })
            }
            Some((_, Stop::AfterChanges)) | None => {}
        }
    }

    fn note_privileges(&mut self, pid: Pid) {
        match std::fs::read_link(tasks::program(pid)) {
            Ok(path) if !geteuid().is_root() && program::changes_credentials(&path) => {
                self.caveats.push(Caveat::PrivilegeWithheld(path.display().to_string()))
            }
            _ => self.left_out.extend(tasks::is_closed_to_us(pid).then_some(pid)),
        }
    }

    fn follow(&mut self, watch: &mut Watch, all: &mut Tasks, review: Review) -> Result<Outcome> {
        let launched = self.command.filter(|_| self.scope.subject == Subject::Command);
        while launched.is_none() && self.adopt_running(all) && self.traces_all {}
        let (mut started, mut was_reviewed, mut looked) = (None, false, Instant::now());
        loop {
            let stopped = Instant::now();
            self.follow_changes(all);
            if started.is_none() && launched.is_none_or(|pid| !all.is_loading(pid)) {
                check_start(all, review)?;
                started = Some(Instant::now());
            } else if started.is_some() && self.tracer.held().is_some() {
                self.held += stopped.elapsed();
            }
            self.tracer.resume();
            if looked.elapsed() >= LOOK_INTERVAL {
                self.look_around(all);
                match launched {
                    Some(command) => self.job_control.follow(command),
                    None if self.job_control.is_asked_to_suspend() => watch.request_stop(),
                    None => {}
                }
                looked = Instant::now();
            }
            if !was_reviewed && started.is_some_and(|it| it.elapsed() >= SOON_AFTER_START) {
                was_reviewed = true;
                review(all.planner, Moment::SoonAfter)?;
            }

            let timeout =
                watch.until_next_switch().map_or(LOOK_INTERVAL, |it| it.min(LOOK_INTERVAL));
            let outcome = match watch.command() {
                Some(child) => self.tracer.wait(child, &mut Vec::new(), timeout)?,
                None => watch.wait(&mut Vec::new(), Some(timeout))?,
            };
            match outcome {
                Some(outcome) => return Ok(watch.conclude(outcome)),
                None if self.command.is_none() => self.tracer.serve_stops()?,
                None => {}
            }
            watch.steer(&mut |_| {
                all.stop();
                Ok(())
            })?;
        }
    }
}

/// It is better to refuse now than after a long run.
fn check_start(all: &Tasks, review: Review) -> Result<()> {
    if let Some((&function, Missed::Refused(why))) =
        all.missed.iter().find(|(_, why)| matches!(why, Missed::Refused(_)))
    {
        let others = match all.missed.len() {
            1 => String::new(),
            2 => " and another function".into(),
            _ => " and other functions".into(),
        };
        bail!("cannot probe {}{others}: {why}", all.planner.functions[function].name);
    }
    review(all.planner, Moment::Start)
}

impl Prober for Supervisor<'_> {
    fn run(
        mut self: Box<Self>,
        watch: &mut Watch,
        planner: &mut Planner,
        review: Review,
        sink: &mut dyn HitSink,
    ) -> Result<Probed> {
        let (sender, messages) = mpsc::channel();
        let attr = self.opener.hit_attr(0, false);
        std::thread::scope(|threads| {
            let mut all = Tasks::new(self.opener, planner, sender);
            let read = move || reader::run(&messages, &attr, sink);
            let reading = Builder::new().name("perfmon-probes".into()).spawn_scoped(threads, read);
            // Threads wait for us at each of their stops.
            let _priority = RaisedPriority::begin();
            let outcome = reading
                .context("cannot start a thread")
                .and_then(|_| self.follow(watch, &mut all, review));
            if let Some(pid) = self.command.filter(|_| outcome.is_err()) {
                let _ = kill(nix::unistd::Pid::from_raw(pid), Signal::SIGKILL);
            }
            let outcome = outcome?;
            all.threads().into_iter().for_each(|thread| all.check_loader(thread, true));
            all.stop();
            let of_all = match (self.traces_all, self.left_out.is_empty()) {
                (false, _) => Some(Missed::Untraced),
                (_, false) => Some(Missed::LeftOut(Vec::from_iter(self.left_out.iter().copied()))),
                _ => None,
            };
            let caveats = [std::mem::take(&mut self.caveats), Caveat::of_timing(watch)].concat();
            let missed_library = all.never_missed.is_some();
            let (entries, missed) = all.finish(of_all);
            Ok(Probed { outcome, entries, missed, missed_library, held: self.held, caveats })
        })
    }
}
