//! Runs the counters of any backend from the start of a run to its end.

use std::time::Duration;

use anyhow::Result;

use super::{Caveat, Counted, Counters};
use crate::child::Outcome;
use crate::scope::Watch;

/// Asks for the counts at regular times as well as at the end.
pub struct Intervals<'i> {
    pub first_end: Duration,
    pub length: Duration,
    /// Takes the totals so far.
    pub report: &'i mut dyn FnMut(Counted) -> Result<()>,
}

impl Counted {
    /// Waits for the whole of a command, and has only its outcome.
    pub fn without_counters(watch: &mut Watch) -> Result<Self> {
        loop {
            if let Some(outcome) = watch.wait(&mut Vec::new(), None)? {
                return Ok(Self {
                    outcome,
                    elapsed: outcome.wall_time,
                    counts: Vec::new(),
                    parts: Vec::new(),
                    timestamp: None,
                    caveats: Vec::new(),
                });
            }
        }
    }
}

impl dyn Counters + '_ {
    pub fn follow(
        mut self: Box<Self>,
        watch: &mut Watch,
        intervals: Option<Intervals>,
    ) -> Result<Counted> {
        let outcome = self.until_the_end(watch, intervals).inspect_err(|_| {
            // A command that nothing measures any more is not left to run on unseen.
            watch.request_stop();
            while let Ok(None) = watch.wait(&mut Vec::new(), None) {}
        })?;
        let (elapsed, outcome) = (outcome.wall_time, watch.conclude(outcome));
        self.switch(false)?;
        let mut counted = Counted { elapsed, ..self.read(outcome)? };
        counted.caveats.extend(Caveat::of_timing(watch));
        Ok(counted)
    }

    fn until_the_end(
        &mut self,
        watch: &mut Watch,
        mut intervals: Option<Intervals>,
    ) -> Result<Outcome> {
        let mut due = intervals.as_ref().map(|intervals| intervals.first_end);
        loop {
            let until_due = due.map(|due| due.saturating_sub(watch.elapsed()));
            let timeout = until_due.into_iter().chain(self.longest_unread()).min();
            if let Some(outcome) = watch.wait(&mut Vec::new(), timeout)? {
                return Ok(outcome);
            }
            watch.steer(&mut |on| self.switch(on))?;
            due = due.filter(|_| !watch.is_stopping());

            let now = watch.elapsed();
            let so_far = Outcome::lasting(watch.measured());
            match (&mut intervals, &mut due) {
                (Some(intervals), Some(due)) if *due <= now => {
                    (intervals.report)(Counted { elapsed: now, ..self.read(so_far)? })?;
                    // Lateness neither shifts the later intervals nor brings a burst of short ones.
                    while *due <= now {
                        *due += intervals.length;
                    }
                }
                _ if self.longest_unread().is_some() => self.keep_up(so_far)?,
                _ => {}
            }
        }
    }
}
