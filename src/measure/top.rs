//! Samples without a file: the records become a profile for each interval.
//!
//! As when recording, the calling thread only collects. A second one unwinds and names, and a third
//! shows the profiles, so that it can answer keys while a large binary is being read.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::Builder;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use nix::sys::signal::{Signal, raise};

use super::queue;
use super::workload::Workload;
use crate::backend::{Sampled, SamplingPlan};
use crate::child::{Signals, Status};
use crate::profile::Profile;
use crate::profile::build::{Live, LoadOptions};
use crate::resolve::Resolver;
use crate::sample::Run;
use crate::thread_pool::STACK_BYTES;

pub struct Options {
    pub workload: Workload,
    pub interval: Duration,
    pub load: LoadOptions,
}

/// The profiles end when the run does. If `show` returns before that, the run is brought to an end.
pub fn follow<T: Send>(
    plan: &dyn SamplingPlan,
    options: &Options,
    show: impl FnOnce(Receiver<Profile>, &Signals) -> Result<T> + Send,
) -> Result<(Sampled, T)> {
    let Options { workload, interval, load } = options;
    let signals = Signals::catch()?;
    let launch = workload.prepare(&signals)?;
    let sampler = plan.attach(launch.pid())?;
    let events = sampler.events();
    let resolver = Resolver::live(
        &events,
        sampler.switch_tracking(),
        load.search.clone(),
        &workload.scope.subject,
    );
    let title = workload.title();
    let is_running = AtomicBool::new(true);

    std::thread::scope(|threads| {
        let (mut sender, records) = queue::new(Some(resolver.processes.inspector()));
        let (publisher, profiles) = mpsc::sync_channel(1);
        let build = move || {
            publish(Live::new(resolver, events, load), &records, &publisher, &title, *interval)
        };
        let builder = Builder::new().name("perfmon-unwind".into()).stack_size(STACK_BYTES);
        builder.spawn_scoped(threads, build).context("cannot start a thread")?;
        let view = || {
            let shown = show(profiles, &signals);
            let ends_run = is_running.load(Ordering::Relaxed) && signals.stop_request().is_none();
            // Nothing else wakes a sampler whose subject is idle.
            (shown, ends_run && raise(Signal::SIGTERM).is_ok())
        };
        let sampled = launch.sample(sampler, &mut sender, || {
            let viewer = Builder::new().name("perfmon-show".into());
            viewer.spawn_scoped(threads, view).context("cannot start a thread")
        });
        is_running.store(false, Ordering::Relaxed);
        drop(sender);
        let (mut sampled, viewer) = sampled?;
        let (shown, ended_run) = viewer.join().map_err(|_| anyhow!("the display failed"))?;
        // A command that ends because we told it to has not failed.
        let terminated = Status::Killed(Signal::SIGTERM as i32);
        if ended_run && sampled.outcome.status.exit_code() == terminated.exit_code() {
            sampled.outcome.status = Status::Exited(0);
        }
        Ok((sampled, shown?))
    })
}

fn publish(
    mut live: Live,
    records: &queue::Receiver,
    profiles: &SyncSender<Profile>,
    title: &[String],
    interval: Duration,
) -> io::Result<()> {
    let mut since = Instant::now();
    loop {
        // Counted from now, so that slow naming leaves time to catch up with the sampler.
        let is_last = !gather(&mut live, records, interval)?;
        let wall_time = std::mem::replace(&mut since, Instant::now()).elapsed().as_nanos() as u64;
        let profile = live.take_profile(Run {
            command: title.to_vec(),
            wall_time,
            repeats: 1,
            ..Run::default()
        })?;
        if profiles.send(profile).is_err() || is_last {
            return Ok(());
        }
    }
}

/// Returns false once the sampler is done.
fn gather(live: &mut Live, records: &queue::Receiver, interval: Duration) -> io::Result<bool> {
    let started = Instant::now();
    while let Some(left) = interval.checked_sub(started.elapsed()) {
        let Some(mut batch) = records.next(left) else { return Ok(false) };
        live.add(&mut batch)?;
        records.hand_back(batch);
    }
    Ok(true)
}
