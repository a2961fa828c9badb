//! The events of a machine.

use std::io::{self, Write};

use serde::Serialize;

use super::table::{self, Cell, Kind, column};
use super::terminal::Terminal;
use super::{SCHEMA, notes, write_json};
use crate::backend::{Availability, ListedEvent};

pub fn write_table(
    out: &mut dyn Write,
    events: &[ListedEvent],
    metrics: &[ListedEvent],
    terminal: Terminal,
) -> io::Result<()> {
    let mut reasons = Vec::new();
    let categories = events.chunk_by(|one, other| one.category == other.category);
    let titled = categories.map(|events| (format!("Event ({})", events[0].category), events));
    let of_metrics = Some(("Metric (for -M)".to_owned(), metrics)).filter(|_| !metrics.is_empty());
    for (position, (title, category)) in titled.chain(of_metrics).enumerate() {
        let rows = category.iter().map(|event| {
            let opens = match &event.availability {
                Availability::Opens => "yes",
                Availability::OpensUserOnly => "user only",
                Availability::NotTried => "",
                Availability::Refused(why) => {
                    let reason = format!("some events do not open because {why}");
                    if !reasons.contains(&reason) {
                        reasons.push(reason);
                    }
                    "no"
                }
            };
            let aliases = if event.aliases.is_empty() {
                String::new()
            } else {
                format!(" (also {})", event.aliases.join(", "))
            };
            vec![
                Cell::from(&event.name),
                set_of(event).unwrap_or_default().into(),
                opens.into(),
                (event.description.clone() + &aliases).into(),
            ]
        });
        let columns = [
            column(title, Kind::Label),
            column("Set", Kind::Label),
            column("Opens", Kind::Label),
            column("Description", Kind::Prose),
        ];
        if position > 0 {
            writeln!(out)?;
        }
        table::write(out, &columns, &rows.collect::<Vec<_>>(), terminal)?;
    }
    if !reasons.is_empty() {
        writeln!(out)?;
    }
    notes::write(out, &reasons, terminal)
}

fn set_of(metric: &ListedEvent) -> Option<&str> {
    metric.category.strip_prefix("metric ")
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    backend: &'a str,
    events: Vec<Entry<'a>>,
    metrics: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    aliases: &'a [String],
    category: &'a str,
    description: &'a str,
    opens: Option<bool>,
    user_only: Option<bool>,
    reason: Option<String>,
}

impl<'a> From<&'a ListedEvent> for Entry<'a> {
    fn from(
        event @ ListedEvent { name, aliases, category, description, availability }: &'a ListedEvent,
    ) -> Self {
        let (opens, reason) = match availability {
            Availability::Opens | Availability::OpensUserOnly => (Some(true), None),
            Availability::Refused(why) => (Some(false), Some(why.to_string())),
            Availability::NotTried => (None, None),
        };
        let user_only = (opens == Some(true)).then(|| *availability == Availability::OpensUserOnly);
        let category = set_of(event).unwrap_or(category);
        Self { name, aliases, category, description, opens, user_only, reason }
    }
}

pub fn write_document(
    out: &mut dyn Write,
    backend: &str,
    events: &[ListedEvent],
    metrics: &[ListedEvent],
) -> io::Result<()> {
    let [events, metrics] = [events, metrics].map(|all| all.iter().map(Entry::from).collect());
    write_json(out, &Document { schema: SCHEMA, backend, events, metrics })
}
