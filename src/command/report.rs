//! `perfmon report`

use std::io::{self, IsTerminal};

use anyhow::Result;
use foldhash::HashMap;

use super::input;
use super::output::{self, Output};
use crate::cli::{Format, ReportArgs};
use crate::event;
use crate::profile::breakdown::{Breakdown, Key};
use crate::profile::build::Grain;
use crate::profile::ranking::Ranking;
use crate::profile::{Label, Profile, arguments, causes};
use crate::progress::Step;
use crate::usage::bad_usage;
use crate::view::notes::Note;
use crate::view::report::notes::Detail;
use crate::view::report::pprof::Reader;
use crate::view::{flame, header, report, title};

pub fn run(args: &ReportArgs) -> Result<()> {
    if args.tui {
        #[cfg(feature = "tui")]
        return super::browse::recording(args);
        #[cfg(not(feature = "tui"))]
        bad_usage!("this perfmon was built without the `tui` feature");
    }
    let path = args.output.as_deref();
    let format = output::format(args.format(), path)?.unwrap_or(Format::Table);
    if format == Format::Pprof && path.is_none() && io::stdout().is_terminal() {
        bad_usage!("pprof's format is binary; name a file for it with -o");
    }
    args.check_for(format)?;
    let (options, tree_order, inlined) =
        (args.view_options(), args.tree_order(), args.profile.code.shows_inlined());
    let grain = match format {
        Format::Html => Grain::Slices,
        Format::Firefox => Grain::Samples,
        _ if args.sort.contains(&Key::Label(Label::Cpu)) => Grain::Cpus,
        _ => Grain::Stacks,
    };
    let mut profile =
        input::load_with(&args.inputs.input, &args.profile, &args.load_options(format, grain)?)?;
    check_keys(args, &profile)?;
    if args.header_only {
        return Output::file_or_stdout(path)?.write(|out, _| header::write(out, &profile));
    }
    let is_flat = matches!(format, Format::Table | Format::Json | Format::Csv);
    let mut keys = keys(args, format);
    let names_code = |key: &Key| {
        matches!(key, Key::Symbol | Key::Srcline | Key::Label(Label::Symbol(_) | Label::Srcline(_)))
    };
    let detail = match is_flat && tree_order.is_none() {
        true if !keys.iter().any(names_code) => Detail::NoFunctions,
        true => Detail::with_callers(options.ranking == Ranking::Total),
        false => Detail::Callers,
    };
    let mut notes = report::notes::of(&profile, detail);
    if matches!(format, Format::Svg | Format::Html) {
        notes.extend(report::notes::of_idle_threads(&profile));
    }
    if matches!(format, Format::Folded | Format::Svg | Format::Firefox) {
        notes.extend(report::notes::of_single_event(&profile));
    }
    if format == Format::Table && merges_threads(&args.sort, &profile) {
        let text =
            "pid is a whole process here; for a row for each thread, as in perf, use --sort tid";
        notes.extend([Note::aside("threads", text)]);
    }
    notes.extend(report::notes::of_keys(&profile, &args.sort));
    let texts = notes.texts();
    let only_event = match profile.main_event() {
        None if matches!(format, Format::Svg | Format::Firefox) => {
            anyhow::bail!("there is nothing to draw: {}", texts.join("; "))
        }
        found => found,
    };

    if matches!(format, Format::Folded | Format::Svg | Format::Html | Format::Firefox) {
        causes::add_as_frames(&mut profile);
    }
    if format == Format::Table && tree_order.is_none() && needs_arguments(&keys, &profile) {
        keys.push(Key::Label(Label::Arguments));
        if !args.full_names {
            arguments::keep_differences(&mut profile, output::terminal(io::stdout()).ellipsis());
        }
    }
    let breakdown = || {
        let _step = Step::begin("adding up the stacks", None);
        Breakdown::new(&profile, &keys, inlined)
    };
    let is_verbose = args.profile.code.verbose;
    let title = title::of(&profile, args.show_arguments);
    Output::file_or_stdout(path)?.write_with_progress(|out, terminal| {
        match (format, only_event) {
            (Format::Table, _) => {
                let terminal = terminal.keeping_names_whole(args.full_names);
                if args.header {
                    header::write(out, &profile)?;
                }
                match tree_order {
                    Some(order) => {
                        report::tree::write(out, &breakdown(), order, &options, terminal)?
                    }
                    None => report::flat::write(out, &breakdown(), &options, terminal)?,
                }
                notes.write_after_table(out, is_verbose, terminal)
            }
            (Format::Json, _) => report::json::write(out, &breakdown(), &options, &texts),
            (Format::Csv, _) => report::csv::write(out, &breakdown(), &options),
            (Format::Html, _) => flame::page::write(out, &profile, &title, inlined, &texts),
            (Format::Pprof, _) => report::pprof::write(
                out,
                &profile,
                Reader::Person { title: &title, notes: &texts },
                inlined,
            ),
            (Format::Folded, Some(event)) => {
                report::folded::write(out, &breakdown(), event, &options)
            }
            (Format::Svg, Some(event)) => flame::picture::write(
                out,
                &breakdown(),
                &title,
                event,
                options.percent_limit,
                &texts,
            ),
            (Format::Firefox, Some(event)) => {
                report::firefox::write(out, &profile, &title, event, inlined)
            }
            (Format::Folded | Format::Svg | Format::Firefox, None) => Ok(()),
        }
    })?;
    if !matches!(format, Format::Table | Format::Json) {
        Output::stderr()?.write(|out, terminal| notes.write(out, is_verbose, terminal))?;
    }
    Ok(())
}

fn check_keys(args: &ReportArgs, profile: &Profile) -> Result<()> {
    let sources = || profile.sources.iter();
    if args.counts_branches() && !sources().any(|source| source.has_branch_stacks) {
        bad_usage!(
            "the recording has no branch stacks; `perf record -b` takes them, on a CPU that has branch records"
        );
    }
    for label in args.sort.iter().filter_map(|key| key.label()) {
        if let Label::Field(name) = label
            && !sources().any(|source| source.found_fields.contains(&label))
        {
            let keys: Vec<_> = Key::all().map(Key::name).collect();
            let fields: Vec<_> =
                sources().flat_map(|source| &source.fields).map(String::as_str).collect();
            let advice =
                event::guess(name, keys.iter().chain(&fields)).unwrap_or_else(|| match &*fields {
                    [] => {
                        format!("the keys are {}, and the fields of tracepoints", keys.join(", "))
                    }
                    _ => format!(
                        "the keys are {}, and the fields {}",
                        keys.join(", "),
                        fields.join(", ")
                    ),
                });
            bad_usage!(
                "'{name}' is neither a sort key nor a field of a recorded tracepoint; {advice}"
            );
        }
    }
    Ok(())
}

/// Whether rows are processes, and some of those have one name.
fn needs_arguments(keys: &[Key], profile: &Profile) -> bool {
    let (has, mut first_of_name) = (|label| keys.contains(&Key::Label(label)), HashMap::default());
    let mut known = profile.labels.iter().filter(|it| it.arguments.is_some());
    has(Label::Pid)
        && !has(Label::Arguments)
        && known.any(|it| *first_of_name.entry(&it.process).or_insert(it.pid) != it.pid)
}

/// To perf, the key pid is the thread.
fn merges_threads(keys: &[Key], profile: &Profile) -> bool {
    let has = |label| keys.contains(&Key::Label(label));
    has(Label::Pid) && !has(Label::Tid) && profile.labels.iter().any(|it| it.tid != it.pid)
}

fn keys(args: &ReportArgs, format: Format) -> Vec<Key> {
    let mut keys = match (format, &*args.chosen_keys(format)) {
        (Format::Folded, _) => report::folded::KEYS.to_vec(),
        (Format::Svg, _) | (Format::Table, []) => {
            vec![Key::Symbol, Key::Dso]
        }
        (_, []) => vec![Key::Dso, Key::Symbol],
        (_, chosen) => (0..chosen.len())
            .filter(|&index| !chosen[..index].contains(&chosen[index]))
            .map(|index| chosen[index])
            .collect(),
    };
    // To a reader, an id alone says nothing.
    if let Some(id) = keys
        .iter()
        .position(|key| matches!(key, Key::Label(Label::Pid | Label::Tid)))
        .filter(|_| format == Format::Table && !keys.contains(&Key::Label(Label::Comm)))
    {
        keys.insert(id + 1, Key::Label(Label::Comm));
    }
    if format == Format::Table
        && args.tree_order().is_some()
        && !keys.iter().any(|key| key.is_code())
    {
        keys.push(Key::Symbol);
    }
    keys
}
