//! Runs the interactive screen, for `report --tui` and for `top`.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, TryRecvError};

use anyhow::Result;

use super::{input, output};
use crate::child::Signals;
use crate::cli::{Format, ReportArgs, TopArgs};
use crate::profile::Profile;
use crate::profile::annotation::Annotation;
use crate::profile::build::Grain;
use crate::profile::listing::{self, Sources};
use crate::profile::ranking::Ranking;
use crate::usage::bad_usage;
use crate::view::browser::{Browser, Input, Scene, Screen};

pub fn recording(args: &ReportArgs) -> Result<()> {
    if !Screen::is_available() {
        bad_usage!(
            "--tui needs a terminal on standard input and output; without it a table is printed"
        );
    }
    let profile = input::load_with(
        &args.inputs.input,
        &args.profile,
        &args.load_options(Format::Table, Grain::Stacks)?,
    )?;
    let signals = Signals::catch()?;
    let mut session = Session {
        screen: Screen::open(output::terminal(io::stdout()))?,
        browser: Browser::new(
            profile.main_event().unwrap_or(0),
            args.view_options().ranking,
            false,
        ),
        signals: &signals,
        source_map: &args.source_map,
        inlined_rows: args.profile.code.shows_inlined(),
    };
    session.show(&profile, || Err(TryRecvError::Empty)).map(drop)
}

/// Returns the profile that was shown last.
pub fn live(args: &TopArgs, profiles: &Receiver<Profile>, signals: &Signals) -> Result<Profile> {
    let mut session = Session {
        screen: Screen::open(output::terminal(io::stdout()))?,
        browser: Browser::new(0, Ranking::Own, true),
        signals,
        source_map: &args.source_map,
        inlined_rows: args.code.shows_inlined(),
    };
    let mut profile = Profile::default();
    while let Some(next) = session.show(&profile, || profiles.try_recv())? {
        profile = next;
    }
    Ok(profile)
}

struct Session<'a> {
    screen: Screen,
    browser: Browser,
    signals: &'a Signals,
    source_map: &'a [(PathBuf, PathBuf)],
    inlined_rows: bool,
}

impl Session<'_> {
    /// Returns the profile to show next, or `None` when it is time to leave.
    fn show(
        &mut self,
        profile: &Profile,
        newer: impl Fn() -> Result<Profile, TryRecvError>,
    ) -> Result<Option<Profile>> {
        let source_map = self.source_map;
        let annotate = |event, function| {
            let mut sources = Sources::new(profile, source_map);
            let annotation = Annotation::new(profile, event, function);
            (listing::of_source(profile, &annotation, &mut sources), sources.flaws)
        };
        let scene = Scene::new(profile, self.inlined_rows, &annotate);
        self.browser.refresh(&scene);
        let mut is_stale = true;
        while self.signals.stop_request().is_none() {
            if is_stale {
                self.screen.draw(&mut self.browser, &scene)?;
            }
            let input = self.screen.next_input()?;
            is_stale = input.is_some();
            match input {
                Some(Input::Key(key)) if self.browser.press(key, &scene).is_break() => break,
                Some(Input::HungUp) => break,
                _ => {}
            }
            match newer() {
                Ok(next) if !self.browser.is_frozen => return Ok(Some(next)),
                // What was frozen stays, even if the run is over.
                Err(TryRecvError::Disconnected) if !self.browser.is_frozen => break,
                _ => {}
            }
        }
        Ok(None)
    }
}
