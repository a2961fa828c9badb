//! Turns a scope into the tasks or CPUs on which events are opened.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::syscall::Target;
use super::sysfs::Sysfs;
use crate::backend::{Caveat, Programming};
use crate::host::tasks;
use crate::sample::Pid;
use crate::sample::attr::flag;
use crate::scope::{Scope, Subject};
use crate::usage::bad_usage;

/// How long to go on trying for a moment in which a process starts no thread.
const ATTACH_PATIENCE: Duration = Duration::from_millis(500);
const MAX_ATTEMPTS: usize = 32;

/// Calls `open` with the targets of `scope`, and again if they changed meanwhile.
///
/// A thread that starts while events are being opened inherits them if its creator already had
/// them, and nothing tells whether it did. Opening it too might count it twice, so all is closed
/// and done again.
pub fn open_on<T>(
    sysfs: &Sysfs,
    scope: &Scope,
    command: Option<Pid>,
    mut open: impl FnMut(&[Target]) -> Result<T>,
) -> Result<(T, Vec<Caveat>)> {
    let opened = match &scope.subject {
        Subject::Command => open(&[Target::task(command.context("there is no command")?)])?,
        Subject::Threads(tids) => {
            if let Some(tid) = tids.iter().find(|&&tid| !tasks::thread_lives(tid)) {
                bail!("there is no thread {tid}; `ps -eL` shows those that are running");
            }
            open(&tids.iter().copied().map(Target::task).collect::<Vec<_>>())?
        }
        Subject::Processes(pids) => return open_on_processes(scope, pids, open),
        Subject::Machine { cpus, cgroup } => {
            let folder = cgroup.as_deref().map(|name| open_cgroup(sysfs, name)).transpose()?;
            let cgroup = folder.as_ref().map(File::as_raw_fd);
            let cpus = chosen_cpus(sysfs, cpus.as_deref())?.into_iter();
            open(&cpus.map(|cpu| Target { cgroup, ..Target::cpu(cpu) }).collect::<Vec<_>>())?
        }
    };
    Ok((opened, Vec::new()))
}

pub fn check_running(pids: &[Pid]) -> Result<()> {
    if let Some(pid) = pids.iter().find(|&&pid| !tasks::process_lives(pid)) {
        bail!("there is no process {pid}; `ps -e` shows those that are running");
    }
    Ok(())
}

fn open_on_processes<T>(
    scope: &Scope,
    pids: &[Pid],
    mut open: impl FnMut(&[Target]) -> Result<T>,
) -> Result<(T, Vec<Caveat>)> {
    check_running(pids)?;
    // A named process that is not ours is an error, which opening explains.
    let is_left_out = |pid: &Pid| !pids.contains(pid) && tasks::is_closed_to_us(*pid);
    let look = || {
        let (left_out, tree): (Vec<_>, Vec<_>) =
            scope.processes().into_iter().partition(is_left_out);
        (tree.into_iter().flat_map(tasks::threads_of).collect::<BTreeSet<_>>(), left_out)
    };
    let (started, mut attempts) = (Instant::now(), 0);
    loop {
        let (known, left_out) = look();
        let opened = open(&known.iter().copied().map(Target::task).collect::<Vec<_>>());
        attempts += 1;
        let is_last = attempts == MAX_ATTEMPTS || started.elapsed() > ATTACH_PATIENCE;
        match (opened, look().0.difference(&known).count()) {
            (Ok(opened), new) if new == 0 || is_last => {
                let missed = (new > 0).then_some(Caveat::ThreadsMissed(new));
                let left_out = (!left_out.is_empty()).then_some(Caveat::ChildrenLeftOut(left_out));
                return Ok((opened, left_out.into_iter().chain(missed).collect()));
            }
            (Err(error), _) if is_last => return Err(error),
            // A new thread, however brief, can also make the kernel refuse a group's next member.
            _ => {}
        }
    }
}

pub fn chosen_cpus(sysfs: &Sysfs, named: Option<&[u32]>) -> Result<Vec<u32>> {
    let online =
        sysfs.online_cpus().context("cannot tell which CPUs are online; is /sys mounted?")?;
    match named.into_iter().flatten().find(|cpu| !online.contains(cpu)) {
        Some(cpu) => bad_usage!("CPU {cpu} is not online; `lscpu` shows those that are"),
        None => Ok(named.map_or(online, <[u32]>::to_vec)),
    }
}

/// Each of `targets` on each of `cpus` that it is not kept from.
pub fn on_each_cpu(targets: &[Target], cpus: &[u32]) -> Vec<Target> {
    let on_its_cpus = |&target: &Target| {
        let cpus = cpus.iter().filter(move |&&cpu| target.cpu.is_none_or(|own| own == cpu));
        cpus.map(move |&cpu| target.on(cpu))
    };
    targets.iter().flat_map(on_its_cpus).collect()
}

fn open_cgroup(sysfs: &Sysfs, name: &str) -> Result<File> {
    let root = sysfs.cgroup_root().context(
        "no cgroup file system is mounted; as root, run `mount -t cgroup2 none /sys/fs/cgroup`",
    )?;
    let folder = match std::path::Path::new(name) {
        path if path.starts_with(&root) => path.to_owned(),
        _ => root.join(name.trim_start_matches('/')),
    };
    if !folder.is_dir() {
        bad_usage!(
            "there is no cgroup '{name}' under {}; /proc/PID/cgroup shows a process's cgroup",
            root.display()
        );
    }
    File::open(&folder).with_context(|| format!("cannot open {}", folder.display()))
}

/// The flags by which an event follows `scope`. Only a group's leader is ever disabled.
pub fn flags(scope: &Scope, leads: bool) -> u64 {
    let starts_at_exec = scope.subject == Subject::Command && !scope.starts_paused;
    let inheritance = match (scope.follows_new_task(true), scope.follows_new_task(false)) {
        (true, true) => flag::INHERIT,
        (true, false) => flag::INHERIT | flag::INHERIT_THREAD,
        (false, _) => 0,
    };
    inheritance
        | (if leads { flag::DISABLED } else { 0 })
        | (if leads && starts_at_exec { flag::ENABLE_ON_EXEC } else { 0 })
}

/// What a dry run says of a subject other than the command.
pub fn describe(sysfs: &Sysfs, subject: &Subject) -> Result<Option<Programming>> {
    let Some(name) = subject.name() else { return Ok(None) };
    let mut fields = Vec::new();
    if let Subject::Machine { cpus, .. } = subject {
        let cpus: Vec<_> =
            chosen_cpus(sysfs, cpus.as_deref())?.iter().map(u32::to_string).collect();
        fields.push(("cpus".to_owned(), cpus.join(",")));
    }
    Ok(Some(Programming::Step { title: format!("on {name}"), fields }))
}
