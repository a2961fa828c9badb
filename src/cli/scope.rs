//! The arguments that choose what is measured, and when.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args};

use super::values::{Cpus, Ids, cpu_list, duration, running_ids};
use crate::quantity;
use crate::scope::{Control, ControlPaths, Schedule, Scope, Start, Subject};
use crate::usage::bad_usage;

const WHAT: &str = "What to measure";
const WHEN: &str = "When to measure";

/// The id of the arguments that name something other than a command.
pub const SUBJECT: &str = "subject";

#[derive(Debug, Args)]
#[command(group = ArgGroup::new(SUBJECT).multiple(true))]
pub struct ScopeArgs {
    /// Attach to running processes, such as 1234,1240, and to their descendants
    ///
    /// The processes keep running afterwards. Measuring ends when they exit, at Ctrl-C or after
    /// --duration. With -p, -t, -a, -C or -G, a command only sets how long to measure, as in -p
    /// 1234 sleep 5.
    #[arg(short, long, value_name = "PIDS", value_parser = running_ids, group = SUBJECT, conflicts_with_all = ["tid", "all_cpus", "cpu", "cgroup"], help_heading = WHAT)]
    pid: Vec<Ids>,

    /// Attach to these threads only
    #[arg(short, long, value_name = "TIDS", value_parser = running_ids, group = SUBJECT, conflicts_with_all = ["all_cpus", "cpu", "cgroup"], help_heading = WHAT)]
    tid: Vec<Ids>,

    /// Do not measure child processes; threads are still measured
    #[arg(long, conflicts_with_all = ["all_cpus", "cpu", "cgroup"], help_heading = WHAT, hide_short_help = true)]
    no_inherit: bool,

    /// Measure system-wide, on all CPUs
    #[arg(short, long, group = SUBJECT, help_heading = WHAT)]
    all_cpus: bool,

    /// Measure everything on these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "CPUS", value_parser = cpu_list, group = SUBJECT, help_heading = WHAT)]
    cpu: Option<Cpus>,

    /// Measure the tasks of a cgroup, such as system.slice/nginx.service
    #[arg(short = 'G', long, value_name = "NAME", value_parser = cgroup, group = SUBJECT, help_heading = WHAT, hide_short_help = true)]
    cgroup: Option<String>,

    /// Start measuring after MS milliseconds (or 1.5s); with -1, when enabled by --control
    #[arg(short = 'D', long, value_name = "MS", value_parser = start, allow_negative_numbers = true, help_heading = WHEN)]
    delay: Option<Start>,

    /// Stop after TIME seconds (or 500ms, 2min); a command is then sent SIGTERM
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = WHEN)]
    pub(super) duration: Option<Duration>,

    /// Read enable, disable and stop requests from a FIFO: fifo:CTL[,ACK] or fd:CTL[,ACK]
    ///
    /// This is perf's protocol. Each request is a line, and is answered with "ack" on the second
    /// FIFO once it has taken effect.
    #[arg(long, value_name = "CHANNEL", value_parser = control, help_heading = WHEN, hide_short_help = true)]
    control: Option<ControlPaths>,
}

impl ScopeArgs {
    pub fn scope(&self) -> Scope {
        let distinct = |ids: &[Ids]| Vec::from_iter(BTreeSet::from_iter(ids.concat()));
        let subject = if !self.pid.is_empty() {
            Subject::Processes(distinct(&self.pid))
        } else if !self.tid.is_empty() {
            Subject::Threads(distinct(&self.tid))
        } else if self.all_cpus || self.cpu.is_some() || self.cgroup.is_some() {
            Subject::Machine { cpus: self.cpu.clone(), cgroup: self.cgroup.clone() }
        } else {
            Subject::Command
        };
        let starts_paused = self.delay.is_some_and(|start| start != Start::AtOnce);
        Scope { subject, split: None, starts_paused, leaves_out_children: self.no_inherit }
    }

    /// This opens the control FIFOs.
    pub fn schedule(&self) -> Result<Schedule> {
        if self.delay == Some(Start::OnRequest) && self.control.is_none() {
            bad_usage!(
                "with -D -1 nothing is measured until an enable request arrives; add --control fifo:CTL"
            );
        }
        Ok(Schedule {
            start: self.delay.unwrap_or_default(),
            duration: self.duration,
            control: self.control.as_ref().map(Control::open).transpose()?,
        })
    }
}

/// perf takes a name for each event, so the same one may come several times.
fn cgroup(text: &str) -> Result<String, String> {
    let mut names = text.split(',').map(str::trim);
    match names.next().filter(|first| !first.is_empty() && names.all(|name| name == *first)) {
        Some(name) => Ok(name.to_owned()),
        None => Err("name one cgroup; it applies to all events".into()),
    }
}

fn start(text: &str) -> Result<Start, String> {
    if text.trim() == "-1" {
        return Ok(Start::OnRequest);
    }
    if text.trim_start_matches(|digit: char| digit.is_ascii_digit()).starts_with('-') {
        return Err(
            "give one delay, or -1; --duration then ends the measuring, and --control pauses it"
                .into(),
        );
    }
    let delay = quantity::duration(text, "ms")?;
    Ok(if delay.is_zero() { Start::AtOnce } else { Start::After(delay) })
}

fn control(text: &str) -> Result<ControlPaths, String> {
    let (kind, names) = text.split_once(':').unwrap_or_default();
    let folder = match &*kind.trim().to_lowercase() {
        "fifo" => PathBuf::new(),
        "fd" => PathBuf::from("/dev/fd"),
        _ => return Err("write fifo:CTL or fifo:CTL,ACK, with the paths of the FIFOs".into()),
    };
    let (requests, acknowledgements) = names.split_once(',').unwrap_or((names, ""));
    let path = |name: &str| {
        Some(name.trim()).filter(|name| !name.is_empty()).map(|name| folder.join(name))
    };
    let requests = path(requests).ok_or("the FIFO for requests is missing")?;
    Ok(ControlPaths { requests, acknowledgements: path(acknowledgements) })
}
