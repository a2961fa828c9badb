//! CPython 3.9 and later.

mod code;
mod layout;
mod line_table;
mod offsets;
mod scopes;
mod stack;

use std::ops::Range;
use std::sync::Arc;

pub use scopes::qualify_names;

use super::exports::Exports;
use super::interface::{Process, Program, Runtime, StackReader};
use crate::sample::Language;
use layout::Layout;

struct Binary {
    layout: Layout,
    runtime: u64,
    code_type: u64,
    evaluator: Range<u64>,
}

pub fn detect(exports: Exports) -> Option<Box<dyn Program>> {
    let [runtime, code_type, evaluator, version, since_3_10, since_3_9] = exports.find([
        "_PyRuntime",
        "PyCode_Type",
        "_PyEval_EvalFrameDefault",
        "Py_Version",
        "Py_NewRef",
        "PyFrame_GetCode",
    ]);
    let minor = match version {
        // Only a final release has settled on its layout.
        Some(version) => match *exports.contents(version.start) {
            [0xf0, _, minor, 3, ..] => minor,
            _ => return None,
        },
        None => since_3_10.map(|_| 10).or(since_3_9.map(|_| 9))?,
    };
    let runtime = runtime?.start;
    let layout = Layout::of(minor, exports.contents(runtime))?;
    Some(Box::new(Binary { layout, runtime, code_type: code_type?.start, evaluator: evaluator? }))
}

impl Program for Binary {
    fn loaded(&self, Process { bias, sites, .. }: Process) -> Arc<dyn Runtime> {
        let [runtime, code_type, start, end] =
            [self.runtime, self.code_type, self.evaluator.start, self.evaluator.end]
                .map(|address| address.wrapping_add(bias));
        let types = code::Types { layout: self.layout, code_type, sites };
        Arc::new(Python { runtime, evaluator: start..end, types })
    }
}

struct Python {
    runtime: u64,
    evaluator: Range<u64>,
    types: code::Types,
}

impl Runtime for Python {
    fn language(&self) -> Language {
        Language::Python
    }

    fn runs_scripts_at(&self, address: u64, _: bool) -> bool {
        self.evaluator.contains(&address)
    }

    fn stack_reader(self: Arc<Self>) -> Option<Box<dyn StackReader>> {
        Some(Box::new(stack::Stacks::new(self.runtime, self.types.clone())))
    }
}

#[cfg(fuzzing)]
pub fn decode_tables(bytes: &[u8]) {
    (9..=11).for_each(|minor| {
        assert!(line_table::decode(minor, bytes, 1).is_sorted_by_key(|run| run.0))
    });
    scopes::definitions(&String::from_utf8_lossy(bytes));
}
