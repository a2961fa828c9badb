//! `perfmon script`

use anyhow::Result;

use super::input;
use super::output::Output;
use crate::cli::ScriptArgs;
use crate::profile::build::{Grain, LoadOptions};
use crate::profile::function_offsets::FunctionOffsets;
use crate::usage::bad_usage;
use crate::view::notes::Note;
use crate::view::report::notes::Detail;
use crate::view::script::{self, Field, Options};
use crate::view::{header, report};

pub fn run(args: &ScriptArgs) -> Result<()> {
    let (path, fields) = (args.output.as_deref(), args.fields()?);
    let details = fields.iter().filter_map(|field| field.detail()).collect();
    let options = LoadOptions { details, ..args.profile.load_options(Grain::Samples)? };
    let profile = input::load_with(&args.inputs.input, &args.profile, &options)?;
    if args.header_only {
        return Output::file_or_stdout(path)?.write(|out, _| header::write(out, &profile));
    }
    let unrecorded = script::unrecorded_fields(&profile);
    if let Some(field) = fields.intersection(&unrecorded).find(|&&field| args.names(field)) {
        let remedy = match field {
            Field::Trace => "a tracepoint",
            Field::Addr => "with -d",
            Field::Brstack | Field::Brstacksym => "with `perf record -b`",
            Field::Tod if profile.sources.len() > 1 => "them into one folder",
            _ => "with perfmon",
        };
        bad_usage!(
            "the recording's samples have no {}; leave that field out, or record {remedy}",
            field.name()
        );
    }
    let options = Options {
        function_offsets: match fields.contains(&Field::Symoff) {
            true => FunctionOffsets::look_up(&profile, options.search),
            false => FunctionOffsets::default(),
        },
        fields: &fields - &unrecorded,
        shows_stacks: !args.hide_call_graph,
        shows_inlined: args.profile.code.shows_inlined(),
        in_nanoseconds: args.ns,
    };

    let output = Output::file_or_stdout(path)?;
    let step = output.step(Some(profile.buckets.len() as u64));
    output.write(|out, _| {
        if args.header {
            header::write(out, &profile)?;
        }
        script::write(out, &profile, &options, step)
    })?;
    let shows_callers = options.shows_stacks && fields.contains(&Field::Ip);
    let mut notes = report::notes::of(&profile, Detail::with_callers(shows_callers));
    notes.extend(options.note().map(|text| Note::on_whole("symoff", text)));
    Output::stderr()?.write(|out, terminal| notes.write(out, args.profile.code.verbose, terminal))
}
