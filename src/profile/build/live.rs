//! Builds one profile after another from a sampler's records, with no recording in between.

use std::io;
use std::time::SystemTime;

use super::events::Seen;
use super::loader::Loader;
use super::name_cache::NameCache;
use super::{LoadOptions, load};
use crate::profile::{Profile, Source};
use crate::resolve::Resolver;
use crate::sample::{EventDescription, Record, Run};

pub struct Live<'o> {
    resolver: Resolver,
    loader: Loader<'o>,
    events: Vec<EventDescription>,
    options: &'o LoadOptions,
    names: NameCache,
    started: SystemTime,
}

impl<'o> Live<'o> {
    pub fn new(
        resolver: Resolver,
        events: Vec<EventDescription>,
        options: &'o LoadOptions,
    ) -> Self {
        let mut loader = Loader::new(Profile::default(), Vec::new(), options);
        loader.seen.resize(events.len(), Seen::default());
        let (names, started) = (NameCache::default(), SystemTime::now());
        Self { resolver, loader, events, options, names, started }
    }

    pub fn add(&mut self, records: &mut [Record]) -> io::Result<()> {
        self.resolver.resolve(records, &mut self.loader)
    }

    /// The samples since the last call, which are then forgotten.
    pub fn take_profile(&mut self, run: Run) -> io::Result<Profile> {
        let Self { resolver, loader, events, names, .. } = self;
        resolver.flush(loader)?;
        let mut profile =
            loader.take_profile(events, &mut resolver.processes, |wanted| names.look_up(wanted));
        profile.sources.push(Source {
            name: "the run".into(),
            run: Some(run),
            recorded_at: Some(self.started),
            ..Source::default()
        });
        load::finish(&mut profile, self.options);
        Ok(profile)
    }
}
