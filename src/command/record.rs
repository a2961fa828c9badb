//! `perfmon record`

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;

use super::output::Output;
use crate::backend::{Backend, Rate, SamplingPlan, SamplingRequest};
use crate::cli::{DEFAULT_RECORDING, RecordArgs};
use crate::event;
use crate::measure::record::{self, Files, Options, Store, Summary, Switch};
use crate::usage::bad_usage;
use crate::view::text::shell_words;
use crate::view::{self, dry_run};

const USUAL_KEEP: Duration = Duration::from_secs(30);
/// Cheap enough to leave on, and in step with no usual timer.
const PUSHED_RATE: Rate = Rate::Frequency(19);

pub fn run(args: &RecordArgs) -> Result<u8> {
    let backend = args.measure.backend()?;
    let mut request =
        SamplingRequest { takes_addresses: args.data, ..args.sampling.request(&args.measure)? };
    // A fleet's profiles add up only if all are of time, whatever counters each host has.
    if args.continuous.push.is_some() && request.groups.is_empty() {
        request.groups = if args.sampling.wall { Vec::new() } else { event::parse("cpu-clock")? };
        request.rate = request.rate.or(Some(PUSHED_RATE));
    }
    let reads_groups =
        request.groups.iter().flat_map(|it| &it.members).any(|it| it.modifiers.read_group);
    if reads_groups && args.continuous.overwrite {
        bad_usage!("--overwrite cannot keep counters that are read with :S; use --switch-output");
    }
    let plan = plan(&*backend, request, args.sampling.wall)?;
    if args.measure.dry_run {
        let steps = plan.describe()?;
        return Output::stdout()?.write(|out, _| dry_run::write(out, &steps)).map(|()| 0);
    }

    let options = Options {
        workload: args.measure.workload()?,
        runs: args.repeat,
        store: store(args)?,
        periodic: None,
        max_bytes: args.continuous.max_size,
        compress: !args.no_compress,
        shows_notes: !args.quiet,
        store_symbols: !args.no_symbols,
        search: args.search.search(None)?,
    };
    let conclude = |summary: &Summary, options: &Options| {
        let place = options.store.as_ref().map(|store| describe(store, options, summary));
        Output::stderr()?.write(|out, terminal| match args.quiet {
            true => view::record::write_crash(out, summary, terminal),
            false => {
                view::record::write_summary(out, summary, place.as_deref(), args.verbose, terminal)
            }
        })?;
        Ok(summary.outcome.status.exit_code())
    };
    match &args.continuous.push {
        None => conclude(&record::record(&*plan, &options)?, &options),
        #[cfg(feature = "push")]
        Some(url) => super::push::around(url, args, |periodic| {
            let options = Options { periodic: Some(periodic), ..options };
            conclude(&record::record(&*plan, &options)?, &options)
        }),
        #[cfg(not(feature = "push"))]
        Some(_) => bad_usage!("this perfmon was built without the `push` feature"),
    }
}

fn store(args: &RecordArgs) -> Result<Option<Store>> {
    let (Some(path), continuous) = (args.path(), &args.continuous) else { return Ok(None) };
    let keep = continuous.overwrite.then(|| continuous.keep.unwrap_or(USUAL_KEEP));
    let switch = continuous.switch_output;
    let is_special = path == "-" || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    match (switch, keep) {
        (Some(Switch::AtSize(_)), Some(_)) => {
            bad_usage!("with --overwrite no file grows; give --switch-output a time")
        }
        (Some(_), _) | (_, Some(_)) if is_special => {
            bad_usage!("pieces are files; give -o a file name")
        }
        _ if path == "-" && io::stdout().is_terminal() => {
            bad_usage!(
                "a recording is binary; pipe it, as into `perfmon report -i -`, or give -o a file name"
            )
        }
        _ if path == "-" => {
            let pipe = File::from(io::stdout().as_fd().try_clone_to_owned()?);
            nix::unistd::dup2_stdout(io::stderr())?;
            Ok(Some(Store::Pipe(pipe)))
        }
        _ => {
            let most_pieces = continuous.switch_max_files;
            Ok(Some(Store::Files(Files { path: path.to_owned(), switch, most_pieces, keep })))
        }
    }
}

/// Where the recording is, and what would report on it.
fn describe(store: &Store, options: &Options, summary: &Summary) -> String {
    let (Store::Files(Files { path, switch, .. }), name) = (store, options.store_name()) else {
        return options.store_name();
    };
    let pieces = view::number::counted(summary.progress.pieces, "piece");
    let folder = path.parent().filter(|it| *it != "").unwrap_or(".".as_ref()).display().to_string();
    let (place, input) = match switch {
        Some(_) => (format!("{pieces}, {name}.TIMESTAMP"), folder),
        None if summary.progress.pieces > 1 => {
            (format!("{pieces}, {name}.TIMESTAMP and {name}"), folder)
        }
        None if !path.is_file() => return name,
        None => (name.clone(), name),
    };
    let words = ["perfmon", "report", "-i", &input];
    format!(
        "{place}; next: {}",
        shell_words(if input == DEFAULT_RECORDING { &words[..2] } else { &words })
    )
}

pub(super) fn plan<'b>(
    backend: &'b dyn Backend,
    mut request: SamplingRequest,
    is_wall: bool,
) -> Result<Box<dyn SamplingPlan + 'b>> {
    request.groups = backend.expand(request.groups);
    if is_wall { backend.plan_wall_sampling(&request) } else { backend.plan_sampling(&request) }
}
