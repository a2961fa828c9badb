//! `perfmon doctor`

use anyhow::Result;

use super::output::Output;
use crate::backend;
use crate::binary::{Search, diagnostics};
use crate::cli::DoctorArgs;
use crate::host;
use crate::view::doctor::{self, Diagnosis};

pub fn run(args: &DoctorArgs) -> Result<()> {
    let search = Search { debug_folders: args.debug_dir.clone(), ..Search::default() };
    search.check()?;
    let diagnosis = Diagnosis {
        host: host::describe(),
        machine: backend::diagnostics::findings(),
        binary: args
            .binary
            .as_deref()
            .map(|name| diagnostics::examine(name, &search))
            .transpose()?,
    };
    let output = Output::file_or_stdout(args.output.as_deref())?;
    output.write(|out, terminal| match args.json() {
        true => doctor::write_document(out, &diagnosis),
        false => doctor::write_text(out, &diagnosis, terminal),
    })
}
