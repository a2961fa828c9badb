//! `perfmon top`

use std::sync::mpsc::Receiver;

use anyhow::Result;

use super::output::Output;
use crate::cli::TopArgs;
use crate::measure::Workload;
use crate::measure::top::{self, Options};
use crate::profile::Profile;
use crate::profile::breakdown::{Breakdown, Key};
use crate::view::report::notes::Detail;
use crate::view::{dry_run, notes, report};

pub fn run(args: &TopArgs) -> Result<u8> {
    let backend = args.measure.backend()?;
    let request = args.sampling.request(&args.measure)?;
    let plan = super::record::plan(&*backend, request, args.sampling.wall)?;
    if args.measure.dry_run {
        let steps = plan.describe()?;
        return Output::stdout()?.write(|out, _| dry_run::write(out, &steps)).map(|()| 0);
    }

    #[cfg(feature = "tui")]
    let has_screen = !args.stdio && crate::view::browser::Screen::is_available();
    #[cfg(not(feature = "tui"))]
    let has_screen = false;
    let options = Options {
        workload: Workload { is_silent: has_screen, ..args.measure.workload()? },
        interval: args.refresh,
        load: args.load_options()?,
    };
    let (sampled, ()) = top::follow(&*plan, &options, |profiles, _signals| {
        #[cfg(feature = "tui")]
        if has_screen {
            let last = super::browse::live(args, &profiles, _signals)?;
            return print_snapshot(&last, args).map(drop);
        }
        print_snapshots(&profiles, args)
    })?;
    let mut caveats = notes::of_caveats(&sampled.caveats);
    caveats.extend(notes::of_left_running(sampled.outcome.left_running));
    Output::stderr()?.write(|out, terminal| notes::write(out, &caveats, terminal))?;
    Ok(sampled.outcome.status.exit_code())
}

fn print_snapshots(profiles: &Receiver<Profile>, args: &TopArgs) -> Result<()> {
    while let Ok(profile) = profiles.recv()
        && print_snapshot(&profile, args)?
    {}
    Ok(())
}

/// Returns whether anyone is still reading.
fn print_snapshot(profile: &Profile, args: &TopArgs) -> Result<bool> {
    // Nothing was measured yet.
    if profile.events.is_empty() {
        return Ok(true);
    }
    let breakdown = Breakdown::new(profile, &[Key::Symbol, Key::Dso], args.code.shows_inlined());
    let mut is_read = false;
    Output::stdout()?.write(|out, terminal| {
        report::flat::write(out, &breakdown, &report::Options::default(), terminal)?;
        report::notes::of(profile, Detail::Functions).write_after_table(
            out,
            args.code.verbose,
            terminal,
        )?;
        writeln!(out)?;
        out.flush().inspect(|()| is_read = true)
    })?;
    Ok(is_read)
}
