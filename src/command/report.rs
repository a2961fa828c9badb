//! `perfmon report`

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use super::output::Output;
use crate::cli::{DEFAULT_RECORDING, Format, ReportArgs};
use crate::profile::breakdown::{Breakdown, Key};
use crate::profile::{self, Input, LoadOptions, Profile};
use crate::usage::bad_usage;
use crate::view::report::{self, Ranking};
use crate::view::terminal::Terminal;
use crate::view::{notes, text};

const PERFS_RECORDING: &str = "perf.data";

pub fn run(args: &ReportArgs) -> Result<()> {
    let format = format_of(args)?;
    let (options, tree_order) = (args.view_options(), args.tree_order());
    let mut keys = match (format, &*args.sort) {
        (Format::Folded, _) => report::folded::KEYS.to_vec(),
        (Format::Table, []) => vec![Key::Symbol, Key::Dso],
        (_, []) => vec![Key::Dso, Key::Symbol],
        (_, chosen) => chosen
            .iter()
            .enumerate()
            .filter(|(position, key)| !chosen[..*position].contains(key))
            .map(|(_, key)| *key)
            .collect(),
    };
    if format == Format::Table && tree_order.is_some() && !keys.iter().any(|key| key.is_code()) {
        keys.push(Key::Symbol);
    }

    let inputs = open_inputs(&args.input)?;
    refuse_to_overwrite(&inputs, args.output.as_deref())?;
    let load = LoadOptions {
        search: args.search.search(args.symfs.clone())?,
        complete_stacks: !args.search.no_stack_completion,
    };
    let mut profile = profile::load(inputs, &load)?;
    if let Some(name) = &args.event {
        profile.keep_event(find_event(&profile, name)?);
    }
    let breakdown = Breakdown::new(&profile, &keys, !args.no_inline);
    let shows_callers =
        format == Format::Folded || tree_order.is_some() || options.ranking == Ranking::Total;
    let mut notes = report::notes::of(&profile, shows_callers);
    let mut sampled = profile.events.iter().enumerate().filter(|(_, event)| event.cost.samples > 0);
    let first_event = sampled.next();
    if let (Format::Folded, Some((_, event)), Some(_)) = (format, first_event, sampled.next()) {
        notes.push(format!(
            "folded stacks hold one event, here {}; --event chooses another",
            event.name
        ));
    }

    args.output.as_deref().map_or_else(Output::stdout, Output::file)?.write(|out, terminal| {
        match format {
            Format::Table => {
                let terminal = Terminal {
                    width: if args.full_names { usize::MAX } else { terminal.width },
                    ..terminal
                };
                match tree_order {
                    Some(order) => report::tree::write(out, &breakdown, order, &options, terminal)?,
                    None => report::flat::write(out, &breakdown, &options, terminal)?,
                }
                if !notes.is_empty() {
                    writeln!(out)?;
                }
                notes::write(out, &notes, terminal)
            }
            Format::Json => report::json::write(out, &breakdown, &options, &notes),
            Format::Csv => report::csv::write(out, &breakdown, &options),
            Format::Folded => first_event.map_or(Ok(()), |(event, _)| {
                report::folded::write(out, &breakdown, event, &options)
            }),
        }
    })?;
    if format != Format::Table {
        Output::stderr()?.write(|out, terminal| notes::write(out, &notes, terminal))?;
    }
    Ok(())
}

fn format_of(args: &ReportArgs) -> Result<Format> {
    let extension = args
        .output
        .as_ref()
        .and_then(|path| path.extension()?.to_str())
        .unwrap_or_default()
        .to_lowercase();
    match args.format.or(Format::from_str(&extension, false).ok()) {
        Some(format) => Ok(format),
        // A table under such a name would only look like a broken file.
        None if matches!(&*extension, "svg" | "html" | "pprof" | "gz") => {
            bad_usage!(
                "there is no .{extension} format; flame graph tools read what --format folded writes"
            )
        }
        None => Ok(Format::Table),
    }
}

fn open_inputs(paths: &[PathBuf]) -> Result<Vec<Input>> {
    if !paths.is_empty() {
        return paths.iter().map(|path| open_input(path)).collect();
    }
    match [DEFAULT_RECORDING, PERFS_RECORDING].map(Path::new).into_iter().find(|path| path.exists())
    {
        Some(path) => Ok(vec![open_input(path)?]),
        None => bail!(
            "there is no {DEFAULT_RECORDING} or {PERFS_RECORDING} here; make one with `perfmon record COMMAND`, or name one with -i"
        ),
    }
}

fn open_input(path: &Path) -> Result<Input> {
    if path == "-" {
        ensure!(
            !io::stdin().is_terminal(),
            "standard input is a terminal; pipe a recording in, or give -i a file name"
        );
        return Ok(Input {
            name: "standard input".into(),
            file: io::stdin().as_fd().try_clone_to_owned()?.into(),
        });
    }
    let name = path.display().to_string();
    ensure!(
        !path.is_dir(),
        "{name} is a directory; recordings split over one (perf record --threads) are not supported"
    );
    let file = File::open(path).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => {
            anyhow::anyhow!("only its owner may read it; run as that user, or chown it")
        }
        _ => error.into(),
    });
    Ok(Input { file: file.with_context(|| format!("cannot open {name}"))?, name })
}

fn refuse_to_overwrite(inputs: &[Input], output: Option<&Path>) -> Result<()> {
    let Some(output) =
        output.and_then(|path| path.metadata().ok()).filter(|output| output.is_file())
    else {
        return Ok(());
    };
    let is_output = |input: &&Input| {
        input
            .file
            .metadata()
            .is_ok_and(|file| (file.dev(), file.ino()) == (output.dev(), output.ino()))
    };
    match inputs.iter().find(is_output) {
        Some(input) => bad_usage!(
            "-o would overwrite the recording {}; a recording is chosen with -i",
            input.name
        ),
        None => Ok(()),
    }
}

/// By its whole name, or by the name without its modifiers.
fn find_event(profile: &Profile, wanted: &str) -> Result<usize> {
    let names: Vec<&str> = profile.events.iter().map(|event| &*event.name).collect();
    let is_wanted = |name: &str| name.eq_ignore_ascii_case(wanted.trim());
    let bare = || {
        names.iter().position(|name| name.rsplit_once(':').is_some_and(|(bare, _)| is_wanted(bare)))
    };
    match names.iter().position(|name| is_wanted(name)).or_else(bare) {
        Some(index) => Ok(index),
        None => {
            bad_usage!("the recording has no event '{wanted}'; it has {}", text::listed(&names))
        }
    }
}
