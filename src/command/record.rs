//! `perfmon record`

use anyhow::Result;

use super::output::Output;
use crate::backend::{Backend, SamplingPlan, SamplingRequest};
use crate::cli::{DEFAULT_RECORDING, MeasureArgs, RecordArgs, SamplingArgs};
use crate::measure::record::{self, Options};
use crate::usage::bad_usage;
use crate::view::{self, dry_run};

pub fn run(args: &RecordArgs) -> Result<u8> {
    if args.output == *"-" {
        bad_usage!(
            "a recording cannot go to standard output, which belongs to the command; give -o a file name"
        );
    }
    let backend = args.measure.backend()?;
    let plan = plan(&*backend, &args.sampling, &args.measure, args.data)?;
    if args.measure.dry_run {
        let steps = plan.describe()?;
        return Output::stdout()?.write(|out, _| dry_run::write(out, &steps)).map(|()| 0);
    }

    let options = Options {
        workload: args.measure.workload()?,
        runs: args.repeat,
        output: args.output.clone(),
        compress: !args.no_compress,
        store_symbols: !args.no_symbols,
        search: args.search.search(None)?,
    };
    let summary = record::record(&*plan, &options)?;
    let path = args.output.to_string_lossy();
    let report = ["perfmon", "report", "-i", &path];
    let next_command = if path == DEFAULT_RECORDING { &report[..2] } else { &report };
    let next_command = args.output.is_file().then_some(next_command);
    Output::stderr()?.write(|out, terminal| match args.quiet {
        true => view::record::write_crash(out, &summary, terminal),
        false => view::record::write_summary(out, &summary, &path, next_command, terminal),
    })?;
    Ok(summary.outcome.status.exit_code())
}

pub(super) fn plan<'b>(
    backend: &'b dyn Backend,
    sampling: &SamplingArgs,
    measure: &MeasureArgs,
    takes_addresses: bool,
) -> Result<Box<dyn SamplingPlan + 'b>> {
    let mut request = SamplingRequest { takes_addresses, ..sampling.request(measure)? };
    request.groups = backend.expand(request.groups);
    match sampling.wall {
        true => backend.plan_wall_sampling(&request),
        false => backend.plan_sampling(&request),
    }
}
