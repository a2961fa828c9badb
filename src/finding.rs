//! One thing that works on this machine, or why it does not.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    Ok,
    Limited,
    Missing,
    /// The self-test counted what cannot be right.
    Wrong,
    /// This kind of machine never has it, so there is nothing to fix.
    NotApplicable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Stable, for machine output.
    pub name: &'static str,
    pub status: Health,
    pub detail: String,
    /// The smallest change that would make it work.
    pub remedy: Option<String>,
}

impl Finding {
    pub fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, status: Health::Ok, detail: detail.into(), remedy: None }
    }

    pub fn not_applicable(name: &'static str, detail: impl Into<String>) -> Self {
        Self { status: Health::NotApplicable, ..Self::ok(name, detail) }
    }

    pub fn limited(
        name: &'static str,
        detail: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { name, status: Health::Limited, detail: detail.into(), remedy: Some(remedy.into()) }
    }

    pub fn missing(
        name: &'static str,
        detail: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { status: Health::Missing, ..Self::limited(name, detail, remedy) }
    }
}
