//! `perfmon record --push`

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::output::{self, Output};
use crate::cli::RecordArgs;
use crate::host;
use crate::profile::build::{self, Input, LoadOptions};
use crate::push::pyroscope::{self, Server};
use crate::push::{Notice, Pusher, Spool, Totals};
use crate::usage::bad_usage;
use crate::view::report::pprof::{self, Reader};
use crate::view::{number, text};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);
const DEFAULT_SPOOL_BYTES: u64 = 64 << 20;
const MAX_CREDENTIAL_BYTES: u64 = 16 << 10;
/// Pyroscope's limit, by default.
const MAX_LABELS: usize = 30;

type Labels = BTreeMap<String, String>;

/// `record` is to pass a recording to the function at each interval.
pub fn around(
    url: &str,
    args: &RecordArgs,
    record: impl FnOnce((Duration, &(dyn Fn(File) + Sync))) -> Result<u8>,
) -> Result<u8> {
    let continuous = &args.continuous;
    let credential = credential(continuous.push_auth.as_deref())?;
    let server = Server::new(url, credential.as_deref(), variable("PERFMON_PUSH_TENANT"))?;
    let (labels, time) = (labels(args)?, if args.sampling.wall { "wall" } else { "cpu" });
    let parent = continuous
        .spool
        .clone()
        .or_else(state_folder)
        .context("there is no home folder for the spool; name one with --spool")?;
    let destination = format!("{} {}", server.url, server.tenant.as_deref().unwrap_or_default());
    let spool =
        Spool::open(&parent, &destination, continuous.spool_size.unwrap_or(DEFAULT_SPOOL_BYTES))
            .with_context(|| {
                format!(
                    "cannot keep a spool in {}; name another place with --spool",
                    parent.display()
                )
            })?;
    let folder = spool.folder.clone();
    let pusher = Pusher::start(server, spool, notify)?;

    let push = |recording| {
        request(recording, &labels, time).transpose().into_iter().for_each(|it| pusher.push(it))
    };
    let status = record((continuous.push_interval.unwrap_or(DEFAULT_INTERVAL), &push));
    let Totals { sent, dropped, waiting } = pusher.finish();
    if status.is_ok() && !args.quiet || dropped + waiting > 0 {
        let waiting = (waiting > 0)
            .then(|| format!(", {waiting} left in {} for the next run", folder.display()));
        let sent = number::counted(sent, "profile");
        let line =
            format!("perfmon: {sent} pushed, {dropped} dropped{}", waiting.unwrap_or_default());
        Output::stderr()?.write(|out, _| writeln!(out, "{}", text::printable(&line)))?;
    }
    status
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn credential(path: Option<&Path>) -> Result<Option<String>> {
    let mut text = host::secret::take("PERFMON_PUSH_AUTH").unwrap_or_default();
    if let Some(path) = path {
        text.clear();
        // The name is not quoted, since the credential itself may have been typed in its place.
        File::open(path)
            .and_then(|file| file.take(MAX_CREDENTIAL_BYTES).read_to_string(&mut text))
            .context("cannot read the file of --push-auth")?;
    }
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

/// systemd sets `STATE_DIRECTORY` for a service.
fn state_folder() -> Option<PathBuf> {
    let of_user = || {
        let state = variable("XDG_STATE_HOME").map(PathBuf::from);
        Some(state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("perfmon"))
    };
    variable("STATE_DIRECTORY").map(PathBuf::from).or_else(of_user)
}

fn labels(args: &RecordArgs) -> Result<Labels> {
    let scope = args.measure.scope.scope();
    let program = args.measure.command.first().filter(|_| scope.subject.name().is_none());
    let program = program.and_then(|it| Some(Path::new(it).file_name()?.display().to_string()));
    let attached = || String::from_utf8(host::tasks::name(*scope.processes().first()?)?).ok();
    let service = program.or_else(attached).unwrap_or("system".into());
    let own = [("service_name".into(), service), ("hostname".into(), host::describe().name)];
    let labels: Labels = own.into_iter().chain(args.continuous.label.iter().cloned()).collect();
    // The samples have up to four, and the server adds as many again.
    if labels.len() + 10 > MAX_LABELS {
        bad_usage!(
            "Pyroscope takes {MAX_LABELS} labels in all; give --label at most {} times",
            MAX_LABELS - 12
        );
    }
    Ok(labels)
}

/// `None` if nothing was sampled.
fn request(mut file: File, labels: &Labels, time: &str) -> Result<Option<Vec<u8>>> {
    file.rewind()?;
    let input = Input::Recording { name: "the profile".into(), file };
    let profile = build::load(vec![input], &LoadOptions::default())?;
    if profile.buckets.is_empty() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    pprof::write(&mut bytes, &profile, Reader::Store { time }, true)?;
    let name = match (time, profile.events[0].clock_period) {
        (_, None) => "perf_events",
        ("cpu", _) => "process_cpu",
        (wall, _) => wall,
    };
    let labels = [("__name__".into(), name.into())].into_iter().chain(labels.clone());
    Ok(Some(pyroscope::request(labels, bytes)))
}

fn notify(notice: Notice) {
    let note = match notice {
        Notice::Failing(why) => {
            format!("cannot push for now, so profiles wait in the spool: {why}")
        }
        Notice::Recovered => "pushing works again".into(),
        Notice::Dropped(why, count) => {
            format!("{} dropped so far: {why}", number::counted(count, "profile"))
        }
    };
    // A log that is closed is no reason to stop recording.
    let _ = output::note(note);
}
