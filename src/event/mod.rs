//! Events as the user names them, before any backend has given them a meaning.

pub mod generic;
pub mod pattern;
mod perf_terms;
mod suggest;
mod syntax;

#[cfg(target_os = "linux")]
pub use suggest::unknown_term;
pub use suggest::{guess, unknown_name};
pub use syntax::{names_tracepoint, parse};

/// Events that are to be on the hardware at the same time. Most groups have one member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventGroup {
    /// Never empty; the first is the leader.
    pub members: Vec<EventSpec>,
}

impl EventGroup {
    /// Whether only the leader is sampled, and the others are read at its overflows.
    pub fn reads_at_overflow(&self) -> bool {
        self.members[0].modifiers.read_group
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventSpec {
    /// As typed, and so as printed.
    pub label: String,
    pub selector: Selector,
    pub modifiers: Modifiers,
    /// A condition on a tracepoint's fields, in the kernel's syntax.
    pub filter: Option<String>,
}

impl EventSpec {
    /// The label as it would have been typed with these modifiers added.
    pub fn label_with(&self, letters: &str) -> String {
        let tail = self.label.rsplit_once([':', '/']).map(|(_, tail)| tail);
        let colon = if tail.and_then(syntax::modifiers).is_some() { "" } else { ":" };
        format!("{}{colon}{letters}", self.label)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// `cycles`, `r01c2`, `cpu/event=0x3c/` or `cycles/period=1000/`: the name may be a PMU's.
    Named {
        name: String,
        terms: Vec<Term>,
    },
    Tracepoint {
        subsystem: String,
        name: String,
    },
    Breakpoint {
        address: u64,
        length: Option<u64>,
        access: Access,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub name: String,
    pub value: Option<String>,
}

impl Term {
    /// A term without a value is a flag, and stands for 1.
    pub fn number(&self) -> Result<u64, String> {
        let parsed = self.value.as_deref().map_or(Ok(1), crate::quantity::count);
        parsed.map_err(|problem| format!("in the term '{}', {problem}", self.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    pub privilege: Privilege,
    /// 0 to 3, from the number of `p`s.
    pub precise: u8,
    /// `P`: as precise as the hardware allows.
    pub most_precise: bool,
    pub read_group: bool,
    pub pinned: bool,
    pub guest: bool,
    pub host: bool,
}

/// The levels named by `u`, `k` and `h`. Naming none asks for all that are allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Privilege {
    pub user: bool,
    pub kernel: bool,
    pub hypervisor: bool,
}

impl Privilege {
    pub const USER: Self = Self { user: true, kernel: false, hypervisor: false };

    pub fn is_unspecified(self) -> bool {
        self == Self::default()
    }
}
