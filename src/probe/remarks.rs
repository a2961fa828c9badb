//! What a user should know of the wanted functions: which calls no probe can see, and why a name
//! was not found.

use std::collections::{BTreeMap, BTreeSet};

use super::planner::{Planner, Target};
use super::selector::Selector;
use crate::event;
use crate::symbols::name_parts::bare;
use crate::symbols::{self, InlinedCall, functions, plain_name};

#[derive(Default)]
pub struct Remarks {
    /// By function.
    pub functions: Vec<FunctionRemarks>,
    pub inlined_everywhere: InlinedEverywhere,
}

/// The callers of each function that has no code of its own, by selector and name.
pub type InlinedEverywhere = BTreeMap<(usize, String), BTreeSet<String>>;

#[derive(Default)]
pub struct FunctionRemarks {
    pub inlined_into: BTreeSet<String>,
    /// Other functions that begin at the same instruction, and so count as this one.
    pub shares_code_with: BTreeSet<String>,
    /// What it is called in its binary, aliases included.
    names: BTreeSet<String>,
}

impl Planner {
    /// Slow for a large binary, as it reads all the debug data of those that matter.
    pub fn remarks(&self) -> Remarks {
        let functions = self.functions.iter().map(|it| self.names_of(it)).collect();
        let (mut remarks, unmatched) =
            (Remarks { functions, ..Remarks::default() }, self.unmatched());
        for (id, module) in &self.modules {
            let is_home = self.functions.iter().any(|function| function.module == *id);
            if !(is_home || !unmatched.is_empty() || module.is_program()) {
                continue;
            }
            let is_named = |name: &str| remarks.functions.iter().any(|it| it.names.contains(name));
            let selector_of = |name: &str| {
                let is_open = |index, it: &Selector| {
                    unmatched.contains(&index) || (is_home && it.is_pattern())
                };
                self.selectors.iter().enumerate().position(|(index, it)| {
                    is_open(index, it) && it.looks_in(&module.name) && it.fits(name)
                })
            };
            let selectors = &self.selectors;
            let is_wanted = |name: &str| is_named(name) || selectors.iter().any(|it| it.fits(name));
            for InlinedCall { callee, caller } in
                symbols::inlined_calls(&module.binary, &is_wanted).unwrap_or_default()
            {
                let mut named =
                    remarks.functions.iter_mut().filter(|it| it.names.contains(&callee)).peekable();
                if named.peek().is_none()
                    && let Some(selector) = selector_of(&callee)
                {
                    remarks
                        .inlined_everywhere
                        .entry((selector, callee.clone()))
                        .or_default()
                        .insert(caller.clone());
                }
                named.for_each(|function| _ = function.inlined_into.insert(caller.clone()));
            }
        }
        remarks
    }

    fn names_of(&self, function: &Target) -> FunctionRemarks {
        let (own, mut all) =
            (plain_name(&function.name), functions::all(&self.modules[&function.module].binary));
        all.retain(|symbol| function.starts.contains(&(function.module, symbol.extent.start.0)));
        let names: BTreeSet<_> =
            all.iter().map(|symbol| symbol.name()).chain([own.to_owned()]).collect();
        // `__libc_malloc` is only another name for `malloc`.
        let is_other =
            |name: &&String| !name.contains(own) && !own.contains(*name) && !name.starts_with('_');
        let shares_code_with = names.iter().filter(is_other).cloned().collect();
        FunctionRemarks { shares_code_with, names, ..FunctionRemarks::default() }
    }

    /// "did you mean ...?"
    pub fn suggestion(&self, selector: &Selector) -> Option<String> {
        let typed = bare(selector.name());
        let all = self.modules.values().flat_map(|module| functions::all(&module.binary));
        let names: BTreeSet<_> = all.map(|symbol| symbol.name()).collect();
        // The parameters may be all that is wrong.
        let overloads =
            Vec::from_iter(names.iter().filter(|name| bare(name) == typed).map(String::as_str));
        match overloads.is_empty() {
            true => event::guess(
                typed.trim_matches(['^', '$', '*', '.']),
                names.iter().map(|name| bare(name)),
            ),
            false => {
                Some(format!("did you mean {}?", overloads[..overloads.len().min(3)].join(" or ")))
            }
        }
    }

    /// The programs that have only the names that they export.
    pub fn stripped_programs(&self) -> BTreeSet<&str> {
        let programs =
            self.modules.values().filter(|it| it.is_program() && it.binary.go_table().is_none());
        let stripped =
            programs.filter(|it| functions::all(&it.binary).iter().all(|symbol| !symbol.is_local));
        stripped.map(|module| &*module.name).collect()
    }
}
