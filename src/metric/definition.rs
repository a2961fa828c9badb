//! The tables of metrics and of their formulas.

use std::sync::LazyLock;

use crate::backend::CoreKind;
use crate::counts::SHARE;
use crate::event::generic::normalise;
use crate::tsv;

#[derive(Debug, PartialEq, Eq)]
pub struct Definition {
    pub name: &'static str,
    /// What else `-M` takes it by, with others of its kind. May be empty.
    pub set: &'static str,
    pub unit: Unit,
    pub is_better_higher: bool,
    pub description: &'static str,
    /// In top-down analysis, the share that it is a part of.
    pub parent: Option<&'static str>,
    /// The formula for any CPU, if there is one.
    pub(super) generic: Option<&'static str>,
    record: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Share,
    /// A share of the pipeline, in top-down analysis.
    Topdown,
    /// The words that follow a plain quotient.
    Words(&'static str),
}

impl Unit {
    pub fn name(self) -> &'static str {
        if let Self::Words(words) = self { words } else { SHARE }
    }

    pub fn is_share(self) -> bool {
        !matches!(self, Self::Words(_))
    }
}

pub const TOPDOWN: &str = "topdown";

static ALL: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let given = |text: &'static str| Some(text).filter(|text| !text.is_empty());
    let metric = |[name, set, unit, better, formula, description]: [_; 6]| Definition {
        name,
        set,
        unit: if unit == "%" { Unit::Share } else { Unit::Words(unit) },
        is_better_higher: better == "higher",
        description,
        parent: None,
        generic: given(formula),
        record: "",
    };
    let share = |[name, parent, better, record, description]: [_; 5]| Definition {
        unit: Unit::Topdown,
        parent: given(parent),
        record,
        ..metric([name, TOPDOWN, "", better, "", description])
    };
    let shares = tsv::rows(include_str!("topdown.tsv")).map(share);
    tsv::rows(include_str!("metrics.tsv")).map(metric).chain(shares).collect()
});

impl Definition {
    pub fn all() -> &'static [Self] {
        &ALL
    }

    /// perf has `tma_` before Intel's shares.
    pub fn find(name: &str) -> Option<&'static Self> {
        let name = normalise(name);
        let name = name.strip_prefix("tma-").unwrap_or(&name);
        ALL.iter().find(|definition| definition.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn is_level_1(&self) -> bool {
        self.unit == Unit::Topdown && self.parent.is_none()
    }

    pub(super) fn level_1_of(core: &CoreKind) -> impl Iterator<Item = &'static Self> {
        ALL.iter().filter(|it| it.is_level_1() && row(it.name, core).is_some())
    }

    /// The event whose samples show where in the code a top-down share arises.
    pub(super) fn event_to_record(&self, core: &CoreKind) -> Option<&'static str> {
        let own = row(self.name, core).map(|[.., record]| record);
        own.into_iter().chain([self.record]).find(|event| !event.is_empty())
    }
}

fn row(name: &str, core: &CoreKind) -> Option<[&'static str; 4]> {
    static ROWS: LazyLock<Vec<[&str; 4]>> =
        LazyLock::new(|| tsv::rows(include_str!("formulas.tsv")).collect());
    let of =
        |core: &&str| ROWS.iter().find(|[cores, own, ..]| *own == name && tsv::lists(cores, core));
    core.names.iter().find_map(of).copied()
}

/// `name` is a metric's, or that of a term which several formulas share.
pub fn formula_of(name: &str, core: &CoreKind) -> Option<&'static str> {
    let generic = || ALL.iter().find(|definition| definition.name == name)?.generic;
    row(name, core).map(|[_, _, formula, _]| formula).or_else(generic)
}
