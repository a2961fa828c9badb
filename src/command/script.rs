//! `perfmon script`

use anyhow::Result;

use super::input;
use super::output::Output;
use crate::cli::ScriptArgs;
use crate::profile::Timing;
use crate::view::{notes, report, script};

pub fn run(args: &ScriptArgs) -> Result<()> {
    let path = args.output.as_deref();
    let profile = input::load(&args.inputs.input, &args.profile, Timing::Exact, path)?;
    Output::file_or_stdout(path)?
        .write(|out, _| script::write(out, &profile, !args.profile.no_inline))?;
    Output::stderr()?
        .write(|out, terminal| notes::write(out, &report::notes::of(&profile, true), terminal))
}
