//! `perfmon compare`

use std::path::Path;

use anyhow::Result;

use super::contents::Contents;
use super::output::{self, Output};
use super::regression;
use crate::backend::Selection;
use crate::child::Status;
use crate::cli::{CompareArgs, CompareFormat};
use crate::measure::compare::{Options, compare};
use crate::metric::Metrics;
use crate::usage::bad_usage;
use crate::view::compare::{self, Progress};
use crate::view::notes;
use crate::view::text::shell_words;

pub fn run(args: &CompareArgs) -> Result<u8> {
    refuse_recordings(&args.commands)?;
    let format = output::format(args.format(), args.output.as_deref())?;
    let (programs, groups) = (args.programs()?, args.event_groups()?);
    let selection = args.backend.selection();
    let counts = !(groups.is_empty() && args.metrics.is_empty());
    if !counts && selection != Selection::default() {
        bad_usage!(
            "a backend, device or CPU model was chosen, but there are no events to count; name events with -e"
        );
    }
    // Time and memory come from the kernel's accounting, which needs no counters or permission.
    let backend = counts.then(|| selection.backend()).transpose()?;
    let groups = backend.as_ref().map(|it| it.expand(groups)).unwrap_or_default();
    let mut all = groups.clone();
    let metrics =
        backend.as_ref().map(|it| Metrics::select(&**it, &args.metrics, &[], &mut all, true));
    let metrics = metrics.transpose()?.unwrap_or_default();
    let plan = backend.as_ref().map(|it| it.plan_counting(&all)).transpose()?;
    let limits = args.limits(&groups, &metrics)?;
    let output = args.output.as_deref().map_or_else(Output::stdout, Output::file)?;

    let options = Options {
        commands: args.commands.clone(),
        programs,
        warmup: args.warmup,
        length: args.length(),
        show_output: args.show_output,
        ignore_failure: args.ignore_failure,
        limits,
        metrics,
    };
    let progress = Progress::new(!args.show_output);
    let comparison = compare(&options, plan.as_deref(), move |stage| progress.show(stage))?;

    match format.unwrap_or(CompareFormat::Table) {
        _ if comparison.rounds < 2 => Output::stderr()?.write(|out, terminal| {
            notes::write(
                out,
                &["interrupted before there was anything to compare".into()],
                terminal,
            )
        }),
        CompareFormat::Table => {
            output.write(|out, terminal| compare::write_table(out, &comparison, terminal))
        }
        CompareFormat::Json => output.write(|out, _| {
            compare::write_document(out, &comparison, backend.as_ref().map(|it| it.name()))
        }),
        CompareFormat::Markdown => output.write(|out, _| compare::write_markdown(out, &comparison)),
    }?;
    match comparison.interruption {
        Some(signal) => Ok(Status::Killed(signal).exit_code()),
        None => regression::conclude(&comparison.verdicts()),
    }
}

fn refuse_recordings(commands: &[String]) -> Result<()> {
    // A bare word means a program on PATH, whatever has that name here.
    let is_recording = |text: &&String| {
        text.contains(['.', '/'])
            && Contents::of(Path::new(text)).is_ok_and(|it| it == Contents::Recording)
    };
    let Some(recording) = commands.iter().find(is_recording) else { return Ok(()) };
    let pair = if commands.len() == 2 { shell_words(commands) } else { "BEFORE AFTER".into() };
    bad_usage!(
        "{recording} is a recording, and compare runs commands; `perfmon diff {pair}` compares \
         recordings"
    )
}
