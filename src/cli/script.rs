//! The arguments of `script`.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::filter::{InputArgs, ProfileArgs};
use super::values::Offering;
use crate::usage::{UsageError, bad_usage};
use crate::view::script::{Field, Fields};

/// The fields that only perf prints.
const PERFS_FIELDS: &str = "iregs uregs brstackinsn brstackinsnlen \
    brstackoff flags data_src weight bpf-output callindent insn insnlen synth phys_addr metric misc \
    srccode ipc data_page_size code_page_size ins_lat dsoff brstackdisasm disasm machine_pid vcpu \
    cgroup retire_lat brcntr";

/// Print every sample with its stack, as `perf script` does
///
/// The output works with tools that read `perf script` output, such as inferno, speedscope and the
/// Firefox Profiler. Addresses are offsets in their binaries.
#[derive(Debug, Args)]
#[command(after_long_help = "\
Examples:
  perfmon script | inferno-collapse-perf
  perfmon script -F +pid -o for-firefox.txt
  perfmon script -G -F time,ip,sym
  perfmon script -G -F +trace
  perfmon script --tid 4242 --time 2s..2.1s

Exit status:
  0 on success, 1 on failure, and 2 for bad usage.")]
pub struct ScriptArgs {
    #[command(flatten)]
    pub inputs: InputArgs,

    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// What to print, separated by commas; +FIELD adds one and -FIELD removes one
    ///
    /// The default fields are comm, tid, cpu, time, period, event, ip, sym and dso. The order of
    /// fields is fixed. ip prints the stack, and sym, symoff, dso and srcline add details to each
    /// frame. symoff needs the binaries. trace prints a tracepoint's fields, addr the data address
    /// from `record -d`, and brstack and brstacksym the branch records from `perf record -b`.
    #[arg(short = 'F', long, value_name = "FIELDS", allow_hyphen_values = true, value_parser = Offering(Field::ALL.map(Field::name).into(), field_list))]
    fields: Vec<FieldList>,

    /// Print only the sampled instruction, without the call graph
    #[arg(short = 'G', long)]
    pub hide_call_graph: bool,

    /// Print times to the nanosecond
    #[arg(long)]
    pub ns: bool,

    /// Begin with comment lines that say what was recorded
    #[arg(long)]
    pub header: bool,

    /// Print only the header
    #[arg(long, hide = true)]
    pub header_only: bool,

    #[command(flatten)]
    pub profile: ProfileArgs,
}

/// The value of one `-F`.
#[derive(Clone, Debug, Default)]
struct FieldList {
    replaces_all: bool,
    added: Fields,
    removed: Fields,
}

impl ScriptArgs {
    pub fn fields(&self) -> Result<Fields, UsageError> {
        let mut fields = Fields::from(Field::USUAL);
        for list in &self.fields {
            fields.retain(|field| !list.replaces_all && !list.removed.contains(field));
            fields.extend(&list.added);
        }
        for &field in fields.iter().filter(|&&field| self.names(field)) {
            let mut needed = std::iter::successors(field.follows(), |field| field.follows());
            if let Some(missing) = needed.find(|needed| !fields.contains(needed)) {
                let (field, missing) = (field.name(), missing.name());
                bad_usage!("{field} is printed only after {missing}; add {missing} to the fields");
            }
        }
        if fields.iter().all(|field| field.follows().is_some()) {
            bad_usage!("-F leaves nothing to print; name the fields to keep, as in -F comm,time");
        }
        Ok(fields)
    }

    /// Whether it was asked for, as opposed to being one of the usual.
    pub fn names(&self, field: Field) -> bool {
        self.fields.iter().any(|list| list.added.contains(&field))
    }
}

fn field_list(text: &str) -> Result<FieldList, String> {
    if text.contains(':') {
        return Err("the fields are the same for every kind of event; leave out the kind, and pick an event with -e".into());
    }
    let text = text.to_lowercase();
    let words: Vec<_> = text.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
    let signed = words.iter().filter(|word| word.starts_with(['+', '-'])).count();
    if (1..words.len()).contains(&signed) {
        return Err(
            "give every field a + or -, to change the default fields, or none, to replace them"
                .into(),
        );
    }
    let mut list = FieldList { replaces_all: signed == 0, ..FieldList::default() };
    for word in words {
        let (name, is_removed) =
            (word.strip_prefix(['+', '-']).unwrap_or(word), word.starts_with('-'));
        let is_perfs = PERFS_FIELDS.split(' ').any(|known| known == name);
        match Field::ALL.into_iter().find(|field| field.name() == name) {
            Some(field) if is_removed => {
                list.added.remove(&field);
                list.removed.insert(field);
            }
            Some(field) => _ = list.added.insert(field),
            None if is_perfs && is_removed => {}
            None if is_perfs => {
                return Err(format!(
                    "perfmon does not have the field {name}; leave it out, or use `perf script -i perfmon.data`"
                ));
            }
            None => {
                let known = Field::ALL.map(Field::name).join(", ");
                return Err(format!("there is no field '{name}'; the fields are {known}"));
            }
        }
    }
    Ok(list)
}
