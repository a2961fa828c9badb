//! Sets a function's costs beside the text of its source files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Profile;
use super::annotation::{Annotation, LineCost};
use crate::binary::Bytes;

/// A recording may name any file at all.
const MAX_SOURCE_BYTES: usize = 64 << 20;
const SNIFFED_BYTES: usize = 8 << 10;
const JAVA_ROOTS: [&str; 3] = ["src/main/java", "src/test/java", "src"];

pub struct Listing {
    /// A source file or a binary.
    pub title: String,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub cost: LineCost,
    /// A line number or an address. Empty for the source line that heads some instructions.
    pub place: String,
    pub text: String,
}

/// What is wrong with a source file.
pub enum Flaw {
    Unreadable(PathBuf),
    /// Binary, or far too large.
    NoText(PathBuf),
    ChangedSinceRecording(PathBuf),
}

/// Reads each source file once, and notes what is wrong with it.
pub struct Sources<'a> {
    remapped: &'a [(PathBuf, PathBuf)],
    pub recorded_at: Option<SystemTime>,
    files: BTreeMap<String, Vec<String>>,
    pub flaws: Vec<Flaw>,
}

impl<'a> Sources<'a> {
    pub fn new(profile: &Profile, remapped: &'a [(PathBuf, PathBuf)]) -> Self {
        let recorded_at = profile.sources.iter().filter_map(|source| source.recorded_at).min();
        Self { remapped, recorded_at, files: BTreeMap::new(), flaws: Vec::new() }
    }

    /// Whether any file that was asked for could be read.
    pub fn has_text(&self) -> bool {
        self.files.values().any(|lines| !lines.is_empty())
    }

    /// Empty for a file that cannot be read.
    pub fn lines(&mut self, compiled_as: &str) -> &[String] {
        self.files.entry(compiled_as.to_owned()).or_insert_with(|| {
            let remap = |(from, to): &(PathBuf, PathBuf)| {
                // To `Path`, a relative path does not start with ".".
                let is_relative = from == "." && Path::new(compiled_as).is_relative();
                let rest = Path::new(compiled_as).strip_prefix(from).ok();
                Some(to.join(rest.or(is_relative.then_some(compiled_as.as_ref()))?))
            };
            // A class knows its file only by its package.
            let roots = JAVA_ROOTS.iter().filter(|_| compiled_as.ends_with(".java"));
            let in_project =
                || roots.map(|root| Path::new(root).join(compiled_as)).find(|path| path.exists());
            let path = self
                .remapped
                .iter()
                .find_map(remap)
                .or_else(in_project)
                .unwrap_or_else(|| compiled_as.into());
            let Ok(bytes) = Bytes::read(&path) else {
                self.flaws.push(Flaw::Unreadable(path));
                return Vec::new();
            };
            if bytes.len() > MAX_SOURCE_BYTES
                || bytes.iter().take(SNIFFED_BYTES).any(|&byte| byte == 0)
            {
                self.flaws.push(Flaw::NoText(path));
                return Vec::new();
            }
            let modified = path.metadata().and_then(|file| file.modified()).ok();
            if modified
                .zip(self.recorded_at)
                .is_some_and(|(modified, recorded)| modified > recorded)
            {
                self.flaws.push(Flaw::ChangedSinceRecording(path));
            }
            String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
        })
    }
}

pub fn of_source(
    profile: &Profile,
    annotation: &Annotation,
    sources: &mut Sources,
) -> Vec<Listing> {
    let mut by_file: BTreeMap<&str, BTreeMap<u32, LineCost>> = BTreeMap::new();
    for (line, &cost) in annotation.lines.iter().filter_map(|(line, cost)| Some(((*line)?, cost))) {
        by_file.entry(profile.string(line.file)).or_default().insert(line.number, cost);
    }
    let listing = |(file, mut costs): (&str, BTreeMap<u32, LineCost>)| {
        let text = sources.lines(file);
        (1..=text.len() as u32).for_each(|number| _ = costs.entry(number).or_default());
        let line = |(number, cost): (u32, LineCost)| Line {
            cost,
            place: number.to_string(),
            text: text.get((number as usize).wrapping_sub(1)).cloned().unwrap_or_default(),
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
