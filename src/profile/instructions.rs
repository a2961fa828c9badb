//! Sets a function's costs beside its disassembly, with its source lines among the instructions.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::Profile;
use super::annotation::{Annotation, LineCost};
use super::listing::{Line, Listing, Sources};
use crate::address_space::ModuleKind;
use crate::binary::{Binaries, Binary, Search};
use crate::progress::Step;
use crate::sample::names::{FunctionName, Site};
use crate::symbols::{self, Job, Source, disassembly};

/// The name of the function's binary, if none of its code can be read from a file.
pub fn fileless_binary(profile: &Profile, annotation: &Annotation) -> Option<String> {
    let module_of = |&location: &u32| {
        Some(&profile.modules[profile.locations[location as usize].module? as usize])
    };
    let modules: Vec<_> = annotation.instructions.keys().filter_map(module_of).collect();
    let has_file = modules.iter().any(|module| module.kind == ModuleKind::File);
    modules.first().filter(|_| !has_file).map(|module| module.name())
}

/// One listing for each binary that has the function.
pub fn listings(
    profile: &Profile,
    function: &str,
    annotation: &Annotation,
    search: Search,
    objdump: &str,
    sources: &mut Sources,
) -> Result<Vec<Listing>> {
    let mut by_module: BTreeMap<Option<u32>, BTreeMap<u64, LineCost>> = BTreeMap::new();
    for (&location, &cost) in &annotation.instructions {
        let location = &profile.locations[location as usize];
        by_module.entry(location.module).or_default().insert(location.offset, cost);
    }
    let binaries = Binaries::new(search, sources.recorded_at);
    let mut listings = Vec::new();
    for (module, costs) in by_module
        .into_iter()
        .filter_map(|(module, costs)| Some((&profile.modules[module? as usize], costs)))
    {
        let _step = Step::begin(format!("disassembling {}", module.name()), None);
        let binary = binaries.find(module).map_err(|_| {
            anyhow!(
                "disassembly needs {} as it was recorded, as an ELF file; --symfs DIR names a copy",
                module.as_path().display()
            )
        })?;
        let lines = instruction_lines(&binary, function, &costs, objdump, sources)?;
        listings.push(Listing { title: module.as_path().display().to_string(), lines });
    }
    Ok(listings)
}

fn instruction_lines(
    binary: &Arc<Binary>,
    function: &str,
    costs: &BTreeMap<u64, LineCost>,
    objdump: &str,
    sources: &mut Sources,
) -> Result<Vec<Line>> {
    let instructions =
        disassembly::of_functions(binary, &costs.keys().copied().collect::<Vec<_>>(), objdump)?;
    let offsets = instructions.iter().map(|instruction| instruction.offset).collect();
    let names = symbols::resolve(&[Job::new(Source::Binary(binary.clone()), offsets)]).remove(0);
    // A caller's address is the last byte of its call, so a cost goes to the instruction at or before it.
    let mut cost_of = vec![LineCost::default(); instructions.len()];
    for (&offset, cost) in costs {
        if let Some(index) =
            instructions.partition_point(|instruction| instruction.offset <= offset).checked_sub(1)
        {
            cost_of[index] += *cost;
        }
    }

    let (mut lines, mut shown_line) = (Vec::new(), None);
    for (instruction, cost) in instructions.into_iter().zip(cost_of) {
        let is_ours = |name: &FunctionName| !matches!(name, FunctionName::Named(name) if symbols::plain_name(name) != symbols::plain_name(function));
        let frame = names
            .frames(Site::at(instruction.offset))
            .iter()
            .find(|frame| is_ours(&names.functions[frame.function as usize]));
        if frame.is_none() && cost.total.is_zero() {
            continue;
        }
        let line = frame.and_then(|frame| Some((frame.file?, frame.line.checked_sub(1)?)));
        if let Some((file, index)) = line.filter(|_| line != shown_line) {
            let file = &names.files[file as usize];
            let text = sources.lines(file).get(index as usize).map_or("", |text| text.trim());
            let text = format!("{}:{}  {text}", file.rsplit('/').next().unwrap_or(file), index + 1);
            lines.push(Line { cost: LineCost::default(), place: String::new(), text });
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
