//! Runs the commands round after round.

use std::ffi::OsString;
use std::mem::discriminant;
use std::time::Instant;

use anyhow::{Result, anyhow, bail};

use super::schedule::{Length, Schedule};
use super::{Comparison, Contender, Limit, Measurements};
use crate::backend::{Caveat, Counted, CountingPlan};
use crate::child::{ExecError, Signals, Status, signal_name};
use crate::host::program;
use crate::measure::workload::Workload;
use crate::metric::Metrics;

pub struct Options {
    /// Each as it was typed, and as the words that are run.
    pub commands: Vec<String>,
    pub programs: Vec<Vec<OsString>>,
    pub warmup: u64,
    pub length: Length,
    pub show_output: bool,
    pub ignore_failure: bool,
    pub limits: Vec<Limit>,
    pub metrics: Metrics,
}

/// `share` is how much of the stage is done, from 0 to 1.
pub enum Stage {
    WarmingUp { share: f64 },
    Measuring { rounds: u64, share: f64 },
}

/// `tell` is called only between runs.
pub fn compare(
    options: &Options,
    plan: Option<&dyn CountingPlan>,
    tell: impl Fn(Stage),
) -> Result<Comparison> {
    let contender = |text: &String| Contender {
        command: text.clone(),
        measurements: Measurements::default(),
        failures: 0,
        changed_credentials: false,
        left_running: 0,
        is_partial: false,
    };
    let comparison = Comparison {
        contenders: options.commands.iter().map(contender).collect(),
        rounds: 0,
        warmup: options.warmup,
        limits: options.limits.clone(),
        caveats: Vec::new(),
        interruption: None,
    };
    let mut runner = Runner { options, plan, signals: Signals::catch()?, comparison };
    runner.run_all(tell)?;
    let contenders = runner.comparison.contenders.iter_mut();
    Measurements::drop_idle_cores(contenders.map(|it| &mut it.measurements).collect());
    Ok(Comparison { interruption: runner.signals.stop_request(), ..runner.comparison })
}

struct Runner<'r> {
    options: &'r Options,
    plan: Option<&'r dyn CountingPlan>,
    signals: Signals,
    comparison: Comparison,
}

struct Run {
    command: usize,
    counted: Counted,
    was_suspended: bool,
}

impl Runner<'_> {
    /// Until the schedule ends or we are asked to stop.
    fn run_all(&mut self, tell: impl Fn(Stage)) -> Result<()> {
        let commands = self.options.programs.len();
        for round in 0..self.options.warmup {
            tell(Stage::WarmingUp { share: round as f64 / self.options.warmup as f64 });
            if self.run_round(0..commands)?.is_none() {
                return Ok(());
            }
        }
        let mut schedule = Schedule::new(commands, self.options.length, fastrand::Rng::new());
        let started = Instant::now();
        tell(Stage::Measuring { rounds: 0, share: 0.0 });
        while let Some(order) = schedule.next_round(started.elapsed())
            && let Some(runs) = self.run_round(order)?
        {
            for Run { command, counted, .. } in runs {
                let contender = &mut self.comparison.contenders[command];
                contender.measurements.add(&counted, &self.options.metrics);
                contender.failures += u64::from(counted.outcome.status != Status::Exited(0));
            }
            self.comparison.rounds += 1;
            tell(Stage::Measuring {
                rounds: self.comparison.rounds,
                share: schedule.progress(started.elapsed()),
            });
        }
        Ok(())
    }

    /// `None` if we were asked to stop, which spoils the round.
    fn run_round(&mut self, order: impl IntoIterator<Item = usize>) -> Result<Option<Vec<Run>>> {
        let mut runs = Vec::new();
        for command in order {
            let mut run = self.run_once(command)?;
            // A pause by Ctrl-Z would pass for the command's own time.
            if run.was_suspended && self.signals.stop_request().is_none() {
                run = self.run_once(command)?;
            }
            if self.signals.stop_request().is_some() {
                return Ok(None);
            }
            self.check(&run)?;
            runs.push(run);
        }
        Ok(Some(runs))
    }

    fn run_once(&mut self, command: usize) -> Result<Run> {
        let workload = Workload {
            command: self.options.programs[command].clone(),
            is_silent: !self.options.show_output,
            ..Workload::default()
        };
        let counted = workload.prepare(&self.signals)?.count(self.plan, true, None);
        // Only the text is kept, as 126 and 127 are for subcommands that pass a status on.
        let (mut counted, was_suspended) =
            counted.map_err(|error| match error.is::<ExecError>() {
                true => anyhow!("command {}: {error:#}", command + 1),
                false => error,
            })?;
        add_new(&mut self.comparison.caveats, std::mem::take(&mut counted.caveats));
        let contender = &mut self.comparison.contenders[command];
        contender.left_running = contender.left_running.max(counted.outcome.left_running);
        contender.is_partial |= counted.outcome.usage_is_partial();
        if self.plan.is_some() && self.comparison.rounds == 0 {
            contender.changed_credentials = workload.changes_credentials();
        }
        Ok(Run { command, counted, was_suspended })
    }

    fn check(&self, run: &Run) -> Result<()> {
        let (ending, mut remedies) = match run.counted.outcome.status {
            Status::Exited(0) => return Ok(()),
            Status::Exited(_) if self.options.ignore_failure => return Ok(()),
            Status::Exited(code) => {
                (format!("exited with status {code}"), vec!["--ignore-failure measures it anyway"])
            }
            Status::Killed(signal) | Status::LeftRunning(signal) => {
                (format!("was ended by {}", signal_name(signal)), Vec::new())
            }
        };
        if !self.options.show_output {
            remedies.insert(0, "--show-output shows what it printed");
        }
        let later = &self.options.programs[run.command + 1..];
        if self.options.programs[run.command].len() == 1
            && later.iter().any(|words| program::find(words[0].as_ref()).is_none())
        {
            remedies =
                vec!["a later argument is not a command, so quote each command with its arguments"];
        }
        let remedies: String = remedies.iter().map(|remedy| format!("; {remedy}")).collect();
        bail!(
            "command {}, `{}`, {ending}{remedies}",
            run.command + 1,
            self.options.commands[run.command]
        )
    }
}

fn add_new(known: &mut Vec<Caveat>, mut caveats: Vec<Caveat>) {
    // A device's caveats can hold a run's figures, and so would be new every time.
    let is_alike = |old: &Caveat, new: &Caveat| match (old, new) {
        (Caveat::Device(old), Caveat::Device(new)) => discriminant(old) == discriminant(new),
        _ => old == new,
    };
    caveats.retain(|new| !known.iter().any(|old| is_alike(old, new)));
    known.extend(caveats);
}
