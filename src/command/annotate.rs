//! `perfmon annotate`

use anyhow::{Context, Result, bail, ensure};

use super::input;
use super::output::Output;
use crate::cli::AnnotateArgs;
use crate::profile::annotation::{self, Annotation, Candidate};
use crate::profile::build::Grain;
use crate::profile::listing::{self, Sources};
use crate::profile::{NO_OWN_CODE, Profile, StringId, instructions, runtime};
use crate::usage::bad_usage;
use crate::view::notes::{Note, Notes};
use crate::view::report::notes::Detail;
use crate::view::{annotate, report};

pub fn run(args: &AnnotateArgs) -> Result<()> {
    let path = args.output.as_deref();
    let profile = input::load(&args.inputs.input, &args.profile, Grain::Stacks)?;
    let (of_profile, mut notes) = (report::notes::of(&profile, Detail::Functions), Vec::new());
    let event = profile.main_event().with_context(|| {
        format!("there is nothing to annotate: {}", of_profile.texts().join("; "))
    })?;
    let function = match args.function() {
        Some(wanted) => named_function(&profile, event, wanted.trim(), &mut notes)?,
        None => hottest_function(&profile, event, args.asm, &mut notes)?,
    };
    let annotation = Annotation::new(&profile, event, function);

    let mut sources = Sources::new(&profile, &args.source_map);
    let name = profile.string(function);
    let fileless = instructions::fileless_binary(&profile, &annotation);
    let mut listings = listing::of_source(&profile, &annotation, &mut sources);
    if fileless.is_none() && (args.asm || !sources.has_text()) {
        let search = args.profile.load_options(Grain::Stacks)?.search;
        let objdump = &args.objdump;
        match instructions::listings(&profile, name, &annotation, search, objdump, &mut sources) {
            Ok(instructions) => {
                notes.extend((listings.is_empty() && !args.asm).then(|| {
                    format!("{name} has no source lines, so these are its instructions; build it with -g")
                }));
                listings = instructions;
            }
            Err(error) if args.asm => return Err(error),
            Err(error) if listings.is_empty() => {
                bail!(
                    "{name} has no source lines (build it with -g), and no instructions: {error:#}"
                )
            }
            Err(error) => notes.push(format!("only line numbers can be shown: {error:#}")),
        }
    }
    if let Some(binary) = fileless.filter(|_| args.asm || listings.is_empty()) {
        let lacking = if args.asm { "instructions" } else { "source lines" };
        bail!(
            "{name} has no {lacking} to show: the code of {binary} is in no file; \
             `perfmon report -g callee` shows its callers"
        );
    }
    ensure!(!listings.is_empty(), "{name} has no source lines; build it with -g");
    let own = sources.flaws.iter().map(annotate::note).chain(notes);
    let mut notes =
        Notes::from_iter(own.map(|text| Note::on_view("the function and its source", text)));
    notes.extend(report::notes::of_single_event(&profile));
    notes.extend(of_profile.all().iter().cloned());
    Output::file_or_stdout(path)?.write(|out, terminal| {
        annotate::write(out, name, &profile.events[event], annotation.whole, &listings, terminal)?;
        notes.write_after_table(out, args.profile.code.verbose, terminal)
    })
}

/// Of the program's own functions, the costliest that there is something to show of, if any is.
fn hottest_function(
    profile: &Profile,
    event: usize,
    shows_instructions: bool,
    notes: &mut Vec<String>,
) -> Result<StringId> {
    let functions = annotation::functions_by_cost(profile, event);
    let Some(hottest) = functions.first() else {
        bail!("there is nothing to annotate: no sample has any code");
    };
    ensure!(
        functions.iter().any(|it| profile.string(it.function) != NO_OWN_CODE),
        "there is nothing to annotate: no sample has any of the program's own code"
    );
    let can_be_shown = |it: &&Candidate| it.has_lines || shows_instructions;
    let candidate = |function| functions.iter().find(|it| it.function == function);
    let own = runtime::costliest_own_functions(profile, event);
    let mut own_candidates = own.iter().filter_map(|&function| candidate(function)).peekable();
    let costliest = own_candidates.peek().copied().unwrap_or(hottest);
    let chosen = own_candidates.find(can_be_shown).unwrap_or(costliest);
    if chosen.function != hottest.function {
        let hottest_name = profile.string(hottest.function);
        notes.push(match chosen.function == costliest.function {
            true => format!("this is the program's costliest function, counting the libraries that it calls; the most self cost is in {hottest_name}"),
            false => format!("this is the hottest function with source lines; {} is hotter, but has none", profile.string(costliest.function)),
        });
    }
    Ok(chosen.function)
}

/// By its whole name, or else the hottest whose name holds `wanted`.
fn named_function(
    profile: &Profile,
    event: usize,
    wanted: &str,
    notes: &mut Vec<String>,
) -> Result<StringId> {
    let mut functions: Vec<_> =
        annotation::functions_by_cost(profile, event).iter().map(|it| it.function).collect();
    if let Some(&exact) = functions.iter().find(|&&function| profile.string(function) == wanted) {
        return Ok(exact);
    }
    match profile.strings.find(&wanted.into()).and_then(|name| profile.marker(name)) {
        Some(marker) if marker.is_wait() => bad_usage!(
            "{wanted} is time off the CPU, not code; `perfmon report -g callee` shows who waited"
        ),
        Some(_) => bad_usage!(
            "{wanted} is not code; `perfmon report --sort comm,symbol` shows whose it is"
        ),
        None => {}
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
