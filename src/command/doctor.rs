//! `perfmon doctor`

use anyhow::{Result, ensure};

use super::output::Output;
use crate::backend::{self, Selection};
use crate::binary::{Search, diagnostics};
use crate::cli::DoctorArgs;
use crate::host;
use crate::measure::self_test;
use crate::usage::bad_usage;
use crate::view::doctor::{self, Diagnosis, SelfTest};
use crate::view::text::listed;

pub fn run(args: &DoctorArgs) -> Result<()> {
    let search = Search { debug_folders: args.debug_dir.clone(), ..Search::default() };
    search.check()?;
    let selection = args.backend.selection();
    if !args.self_test && selection != Selection::default() {
        bad_usage!(
            "doctor checks every backend; --backend, --device and --cpu-model apply only to --self-test"
        );
    }
    let backend = args.self_test.then(|| selection.backend()).transpose()?;
    let diagnosis = Diagnosis {
        host: host::describe(),
        machine: backend::diagnostics::findings(),
        binary: args
            .binary
            .as_deref()
            .map(|name| diagnostics::examine(name, &search))
            .transpose()?,
        self_test: backend.map(|backend| SelfTest {
            backend: backend.name(),
            cpu: host::cpu_name(),
            cores: backend.core_kinds().iter().flatten().map(|core| core.names[0]).collect(),
            trials: self_test::run(&*backend),
        }),
    };
    let output = Output::file_or_stdout(args.output.as_deref())?;
    output.write(|out, terminal| match args.json() {
        true => doctor::write_document(out, &diagnosis),
        false => doctor::write_text(out, &diagnosis, terminal),
    })?;
    let trials = diagnosis.self_test.iter().flat_map(|test| &test.trials);
    let wrong: Vec<_> = trials.filter(|trial| trial.is_wrong()).map(|trial| trial.name).collect();
    ensure!(
        wrong.is_empty(),
        "do not trust {} on this machine; please report it with this output",
        listed(&wrong)
    );
    Ok(())
}
