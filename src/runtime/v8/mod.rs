//! V8 as Node.js 20, 22 and 24 have it, on x86-64.

mod code;
mod functions;
mod heap;
mod layout;
mod positions;
mod source;
mod stack;

use std::sync::Arc;

use super::exports::Exports;
use super::interface::{Process, Program, Runtime, StackReader};
use super::sites::Sites;
use crate::sample::Language;
use functions::{Functions, Scripts};
use layout::Layout;

pub fn detect(exports: Exports) -> Option<Box<dyn Program>> {
    Some(Box::new(Layout::of(&exports).filter(|_| exports.is_x86_64())?))
}

impl Program for Layout {
    fn loaded(&self, Process { sites, .. }: Process) -> Arc<dyn Runtime> {
        Arc::new(V8 { layout: *self, sites, scripts: Arc::default() })
    }
}

struct V8 {
    layout: Layout,
    sites: Arc<Sites>,
    scripts: Arc<Scripts>,
}

impl Runtime for V8 {
    fn language(&self) -> Language {
        Language::JavaScript
    }

    fn runs_scripts_at(&self, _: u64, is_generated: bool) -> bool {
        is_generated
    }

    fn anchors_at_frame_pointers(&self) -> bool {
        true
    }

    fn stack_reader(self: Arc<Self>) -> Option<Box<dyn StackReader>> {
        let functions = Functions::new(self.sites.clone(), self.scripts.clone());
        Some(Box::new(stack::Stacks::new(self.layout, functions)))
    }
}

#[cfg(fuzzing)]
pub fn decode_tables(bytes: &[u8]) {
    positions::Positions::decode(bytes).at(9).map(positions::Position::in_script);
    let source = source::Source::new(&Vec::from_iter(bytes.iter().map(|&byte| byte.into())));
    source.class_of(source.line_of(bytes.len() as u32));
}
