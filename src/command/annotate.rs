//! `perfmon annotate`

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::input;
use super::output::Output;
use super::sources::{Sources, source_listings};
use crate::binary::{Binaries, Binary};
use crate::cli::AnnotateArgs;
use crate::profile::annotation::{self, Annotation};
use crate::profile::tree::RowCost;
use crate::profile::{Profile, StringId, Timing};
use crate::recording::names::{FunctionName, Site};
use crate::symbols::{self, Job, Source, disassembly};
use crate::usage::bad_usage;
use crate::view::annotate::{self, Line, Listing};
use crate::view::{notes, report};

pub fn run(args: &AnnotateArgs) -> Result<()> {
    let path = args.output.as_deref();
    let profile = input::load(&args.inputs.input, &args.profile, Timing::None, path)?;
    let mut notes = report::notes::of(&profile, false);
    notes.extend(report::notes::of_single_event(&profile));
    let event = profile
        .first_sampled_event()
        .with_context(|| format!("there is nothing to annotate: {}", notes.join("; ")))?;
    let function = choose_function(&profile, event, args.function.as_deref(), &mut notes)?;
    let annotation = Annotation::new(&profile, event, function);

    let mut sources = Sources::new(&profile, &args.source_map);
    let name = profile.string(function);
    let listings = match args.asm {
        true => instruction_listings(&profile, name, &annotation, args, &mut sources)?,
        false => source_listings(&profile, &annotation, &mut sources),
    };
    ensure!(
        !listings.is_empty(),
        "{name} has no source lines; build it with -g, or see its instructions with --asm"
    );
    notes.append(&mut sources.notes);
    Output::file_or_stdout(path)?.write(|out, terminal| {
        annotate::write(out, name, &profile.events[event], annotation.whole, &listings, terminal)?;
        notes::write_after_table(out, &notes, terminal)
    })
}

/// By its whole name, or else the hottest whose name holds `wanted`.
fn choose_function(
    profile: &Profile,
    event: usize,
    wanted: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<StringId> {
    let mut functions = annotation::functions_by_cost(profile, event);
    let Some(wanted) = wanted.map(str::trim) else { return Ok(functions[0]) };
    if let Some(&exact) = functions.iter().find(|&&function| profile.string(function) == wanted) {
        return Ok(exact);
    }
    functions.retain(|&function| {
        profile.string(function).to_lowercase().contains(&wanted.to_lowercase())
    });
    match *functions {
        [] => bad_usage!(
            "no sampled function has '{wanted}' in its name; `perfmon report --children` lists them"
        ),
        [_] => {}
        [_, next, ..] => notes.push(format!(
            "{} functions match '{wanted}', and this is the hottest; the next is {}",
            functions.len(),
            profile.string(next)
        )),
    }
    Ok(functions[0])
}

fn instruction_listings(
    profile: &Profile,
    function: &str,
    annotation: &Annotation,
    args: &AnnotateArgs,
    sources: &mut Sources,
) -> Result<Vec<Listing>> {
    let mut by_module: BTreeMap<Option<u32>, BTreeMap<u64, RowCost>> = BTreeMap::new();
    for (&location, &cost) in &annotation.instructions {
        let location = &profile.locations[location as usize];
        by_module.entry(location.module).or_default().insert(location.offset, cost);
    }
    let binaries =
        Binaries::new(args.profile.load_options(Timing::None)?.search, sources.recorded_at);
    let mut listings = Vec::new();
    for (module, costs) in by_module
        .into_iter()
        .filter_map(|(module, costs)| Some((&profile.modules[module? as usize], costs)))
    {
        let binary = binaries.find(module).map_err(|_| {
            anyhow!(
                "--asm needs {} as it was recorded, as an ELF file; --symfs DIR names a copy",
                module.as_path().display()
            )
        })?;
        let lines = instruction_lines(&binary, function, &costs, &args.objdump, sources)?;
        listings.push(Listing { title: module.as_path().display().to_string(), lines });
    }
    Ok(listings)
}

fn instruction_lines(
    binary: &Arc<Binary>,
    function: &str,
    costs: &BTreeMap<u64, RowCost>,
    objdump: &str,
    sources: &mut Sources,
) -> Result<Vec<Line>> {
    let instructions =
        disassembly::of_functions(binary, &costs.keys().copied().collect::<Vec<_>>(), objdump)?;
    let offsets = instructions.iter().map(|instruction| instruction.offset).collect();
    let names = symbols::resolve(&[Job::new(Source::Binary(binary.clone()), offsets)]).remove(0);
    // A caller's address is the last byte of its call, so a cost goes to the instruction at or before it.
    let mut cost_of = vec![RowCost::default(); instructions.len()];
    for (&offset, cost) in costs {
        if let Some(index) =
            instructions.partition_point(|instruction| instruction.offset <= offset).checked_sub(1)
        {
            cost_of[index].own += cost.own;
            cost_of[index].total += cost.total;
        }
    }

    let (mut lines, mut shown_line) = (Vec::new(), None);
    for (instruction, cost) in instructions.into_iter().zip(cost_of) {
        let is_ours = |name: &FunctionName| !matches!(name, FunctionName::Named(name) if symbols::plain_name(name) != symbols::plain_name(function));
        let frame = names
            .frames(Site::at(instruction.offset))
            .iter()
            .find(|frame| is_ours(&names.functions[frame.function as usize]));
        if frame.is_none() && cost.total.samples == 0 {
            continue;
        }
        let line = frame.and_then(|frame| Some((frame.file?, frame.line.checked_sub(1)?)));
        if let Some((file, index)) = line.filter(|_| line != shown_line) {
            let file = &names.files[file as usize];
            let text = sources.lines(file).get(index as usize).map_or("", |text| text.trim());
            let text = format!("{}:{}  {text}", file.rsplit('/').next().unwrap_or(file), index + 1);
            lines.push(Line { cost: RowCost::default(), place: String::new(), text });
            shown_line = line;
        }
        lines.push(Line {
            cost,
            place: format!("{:x}", instruction.address.0),
            text: format!("    {}", instruction.text),
        });
    }
    Ok(lines)
}
