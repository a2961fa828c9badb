//! Looks names up, and for a profile that is renewed again and again, each address only once.

use foldhash::HashMap;

use crate::address_space::ModuleId;
use crate::intern::Interner;
use crate::sample::names::{FunctionName, Gap, NameTable, Site, SourceFrame};
use crate::symbols;
use crate::symbols::{Job, Source};

pub struct Wanted {
    pub module: ModuleId,
    pub source: Source,
    pub offsets: Vec<u64>,
}

/// One table for each of `wanted`, in order.
pub fn look_up(wanted: Vec<Wanted>) -> Vec<NameTable> {
    let jobs = wanted.into_iter().map(|wanted| Job::new(wanted.source, wanted.offsets));
    symbols::resolve(&jobs.collect::<Vec<_>>())
}

/// A binary is forgotten when so many look-ups in a row have not wanted it.
const PATIENCE: u32 = 30;

/// It can grow no larger than the code that runs.
#[derive(Default)]
pub struct NameCache(HashMap<ModuleId, Known>);

#[derive(Default)]
struct Known {
    unwanted_for: u32,
    gap: Option<Gap>,
    functions: Interner<FunctionName>,
    files: Interner<String>,
    frames: HashMap<u64, Vec<SourceFrame>>,
}

impl NameCache {
    /// As [`look_up`], but a binary is parsed only if it has new addresses.
    pub fn look_up(&mut self, wanted: Vec<Wanted>) -> Vec<NameTable> {
        let (mut jobs, mut asked) = (Vec::new(), Vec::new());
        self.0.values_mut().for_each(|known| known.unwanted_for += 1);
        for Wanted { module, source, offsets } in wanted {
            // An address in JIT code can come to mean something else.
            let is_stable = !matches!(source, Source::Jit(_));
            let mut new = offsets.clone();
            if let Some(known) = self.0.get(&module) {
                new.retain(|offset| !known.frames.contains_key(offset));
            }
            let job = (!new.is_empty()).then_some(jobs.len());
            jobs.extend(job.map(|_| Job::new(source, new)));
            asked.push((is_stable.then_some(module), offsets, job));
        }
        let mut found = symbols::resolve(&jobs);
        let answer = |(module, offsets, job): (Option<ModuleId>, Vec<u64>, Option<usize>)| {
            let table = job.map(|job| std::mem::take(&mut found[job])).unwrap_or_default();
            match module {
                Some(module) => self.0.entry(module).or_default().complete(&table, offsets),
                None => table,
            }
        };
        let tables = asked.into_iter().map(answer).collect();
        self.0.retain(|_, known| known.unwanted_for < PATIENCE);
        tables
    }
}

impl Known {
    /// A table of all `offsets`, given one of those that are new.
    fn complete(&mut self, new: &NameTable, mut offsets: Vec<u64>) -> NameTable {
        (self.gap, self.unwanted_for) = (self.gap.or(new.gap), 0);
        let functions: Vec<_> =
            new.functions.iter().map(|name| self.functions.intern(name.clone())).collect();
        let files: Vec<_> = new.files.iter().map(|file| self.files.intern(file.clone())).collect();
        let renumbered = |frame: &SourceFrame| SourceFrame {
            function: functions[frame.function as usize],
            file: frame.file.map(|file| files[file as usize]),
            line: frame.line,
        };
        let mut table = NameTable::default();
        let (mut used_functions, mut used_files) = (Interner::default(), Interner::default());
        offsets.sort_unstable();
        for site in offsets.into_iter().map(Site::at) {
            let frames = self
                .frames
                .entry(site.offset)
                .or_insert_with(|| new.frames(site).iter().map(renumbered).collect());
            let in_table = |frame: &SourceFrame| SourceFrame {
                function: used_functions.intern(frame.function),
                file: frame.file.map(|file| used_files.intern(file)),
                line: frame.line,
            };
            table.push(site, frames.iter().map(in_table));
        }
        table.functions =
            used_functions.iter().map(|&it| self.functions[it as usize].clone()).collect();
        table.files = used_files.iter().map(|&it| self.files[it as usize].clone()).collect();
        table.gap = self.gap;
        table
    }
}
