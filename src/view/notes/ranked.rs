//! Ranks the notes on a profile by how much of it they touch, so that a reader gets the few that matter.

use std::io::{self, Write};

use super::NOTEWORTHY_PERCENT;
use crate::view::number;
use crate::view::terminal::Terminal;
use crate::view::text::{listed, paragraph};

const MAX_SHOWN: usize = 3;

#[derive(Clone, PartialEq)]
pub struct Note {
    /// One sentence, with the remedy if there is one.
    pub text: String,
    /// A few words that stand for it where it is left out.
    topic: String,
    /// The percentage of the profile that it touches.
    share: f64,
    is_known: bool,
}

impl Note {
    pub fn on_part(topic: &str, share: f64, text: String) -> Self {
        let topic = format!("{topic} ({})", number::percent(share));
        Self { text, topic, share, is_known: false }
    }

    pub fn on_whole(topic: &str, text: impl Into<String>) -> Self {
        Self { text: text.into(), topic: topic.into(), share: 100.0, is_known: false }
    }

    /// Says what the view is of, without which no figure can be read. These come first.
    pub fn on_view(topic: &str, text: impl Into<String>) -> Self {
        Self { share: f64::INFINITY, ..Self::on_whole(topic, text) }
    }

    /// Worth saying, though it makes no figure wrong.
    pub fn aside(topic: &str, text: impl Into<String>) -> Self {
        Self { share: NOTEWORTHY_PERCENT, ..Self::on_whole(topic, text) }
    }

    /// For one whose topic has no figure, or a figure of something other than the whole profile.
    pub fn touching(self, share: f64) -> Self {
        Self { share, ..self }
    }

    /// One that the reader has had from `record` is only named.
    pub fn known(self, is_known: bool) -> Self {
        Self { is_known, ..self }
    }
}

#[derive(Default)]
pub struct Notes(Vec<Note>);

impl Extend<Note> for Notes {
    fn extend<I: IntoIterator<Item = Note>>(&mut self, notes: I) {
        self.0.extend(notes);
        self.0.sort_by(|one, other| other.share.total_cmp(&one.share));
    }
}

impl FromIterator<Note> for Notes {
    fn from_iter<I: IntoIterator<Item = Note>>(notes: I) -> Self {
        let mut all = Self::default();
        all.extend(notes);
        all
    }
}

impl Notes {
    /// The weightiest first.
    pub fn all(&self) -> &[Note] {
        &self.0
    }

    /// For files, which have all of them, as their readers have not seen `record` run.
    pub fn texts(&self) -> Vec<String> {
        self.0.iter().map(|note| note.text.clone()).collect()
    }

    /// The texts to show, and a line that names the other notes.
    fn chosen(&self, is_verbose: bool) -> (Vec<String>, Option<String>) {
        if is_verbose {
            return (self.texts(), None);
        }
        let (mut shown, mut topics) = (Vec::new(), Vec::new());
        for note in self.0.iter().filter(|note| note.share >= NOTEWORTHY_PERCENT) {
            if shown.len() < MAX_SHOWN && !note.is_known {
                shown.push(note.text.clone());
            } else if !topics.contains(&&note.topic) {
                topics.push(&note.topic);
            }
        }
        let other = if shown.is_empty() { "the" } else { "more" };
        let rest = format!("--verbose shows {other} notes on {}", listed(&topics));
        (shown, (!topics.is_empty()).then_some(rest))
    }

    pub fn write(
        &self,
        out: &mut dyn Write,
        is_verbose: bool,
        terminal: Terminal,
    ) -> io::Result<()> {
        let (shown, rest) = self.chosen(is_verbose);
        super::write(out, &shown, terminal)?;
        rest.iter()
            .try_for_each(|rest| writeln!(out, "{}", paragraph("", rest, terminal.prose_width)))
    }

    pub fn write_after_table(
        &self,
        out: &mut dyn Write,
        is_verbose: bool,
        terminal: Terminal,
    ) -> io::Result<()> {
        if self.chosen(is_verbose) != (Vec::new(), None) {
            writeln!(out)?;
        }
        self.write(out, is_verbose, terminal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_weightiest_that_are_new_are_shown_and_the_rest_named() {
        let note = |name: &str, share| Note::on_part(name, share, name.to_uppercase());
        let notes = Notes::from_iter([
            note("trifle", 0.1),
            note("small", 2.0),
            note("old", 60.0).known(true),
            note("large", 50.0),
            Note::aside("aside", "ASIDE"),
            note("middling", 10.0),
            Note::on_whole("whole", "WHOLE"),
        ]);
        let (shown, rest) = notes.chosen(false);
        assert_eq!(shown, ["WHOLE", "LARGE", "MIDDLING"]);
        assert_eq!(
            rest.unwrap(),
            "--verbose shows more notes on old (60.0%), small (2.0%) and aside"
        );
        assert_eq!(notes.chosen(true).0.len(), 7);
    }
}
