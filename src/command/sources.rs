//! Sets a function's costs beside the text of its source files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::binary::Bytes;
use crate::profile::Profile;
use crate::profile::annotation::Annotation;
use crate::profile::tree::RowCost;
use crate::view::annotate::{Line, Listing};

/// Reads each source file once, and notes what is wrong with it.
pub struct Sources<'a> {
    remapped: &'a [(PathBuf, PathBuf)],
    pub recorded_at: Option<SystemTime>,
    files: BTreeMap<String, Vec<String>>,
    pub notes: Vec<String>,
}

impl<'a> Sources<'a> {
    pub fn new(profile: &Profile, remapped: &'a [(PathBuf, PathBuf)]) -> Self {
        let recorded_at = profile.sources.iter().filter_map(|source| source.recorded_at).min();
        Self { remapped, recorded_at, files: BTreeMap::new(), notes: Vec::new() }
    }

    /// Empty for a file that cannot be read.
    pub fn lines(&mut self, compiled_as: &str) -> &[String] {
        self.files.entry(compiled_as.to_owned()).or_insert_with(|| {
            let remap = |(from, to): &(PathBuf, PathBuf)| {
                Some(to.join(Path::new(compiled_as).strip_prefix(from).ok()?))
            };
            let path = self.remapped.iter().find_map(remap).unwrap_or_else(|| compiled_as.into());
            let Ok(bytes) = Bytes::read(&path) else {
                self.notes.push(format!(
                    "{} cannot be read; --source-map FROM=TO says where it is now",
                    path.display()
                ));
                return Vec::new();
            };
            let modified = path.metadata().and_then(|file| file.modified()).ok();
            if modified
                .zip(self.recorded_at)
                .is_some_and(|(modified, recorded)| modified > recorded)
            {
                self.notes.push(format!(
                    "{} has changed since the recording, so costs may be beside the wrong lines",
                    path.display()
                ));
            }
            String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
        })
    }
}

pub fn source_listings(
    profile: &Profile,
    annotation: &Annotation,
    sources: &mut Sources,
) -> Vec<Listing> {
    let mut by_file: BTreeMap<&str, BTreeMap<u32, RowCost>> = BTreeMap::new();
    for (line, &cost) in annotation.lines.iter().filter_map(|(line, cost)| Some(((*line)?, cost))) {
        by_file.entry(profile.string(line.file)).or_default().insert(line.number, cost);
    }
    let listing = |(file, mut costs): (&str, BTreeMap<u32, RowCost>)| {
        let text = sources.lines(file);
        (1..=text.len() as u32).for_each(|number| _ = costs.entry(number).or_default());
        let line = |(number, cost): (u32, RowCost)| Line {
            cost,
            place: number.to_string(),
            text: text.get(number as usize - 1).cloned().unwrap_or_default(),
        };
        Listing { title: file.to_owned(), lines: costs.into_iter().map(line).collect() }
    };
    let mut listings: Vec<_> = by_file.into_iter().map(listing).collect();
    if let Some(&cost) = annotation.lines.get(&None).filter(|_| !listings.is_empty()) {
        listings.push(Listing {
            title: "elsewhere".into(),
            lines: vec![Line {
                cost,
                place: "?".into(),
                text: "instructions without a line".into(),
            }],
        });
    }
    listings
}
