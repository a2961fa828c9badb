//! The interactive screen: a stack of pages over a profile, and what the keys do to it.

mod draw;
mod scene;
mod screen;

use std::ops::ControlFlow;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub use scene::Scene;
pub use screen::{Input, Screen};

use super::text::paragraph;
use crate::profile::ranking::Ranking;
use scene::{Entry, Function, Order, Subject};

const KEYS: [&str; 11] = [
    "Up Down, k j       move; also PgUp PgDn, Home End, g G",
    "Enter, Right, l    open the function's callers and callees",
    "a                  open its annotated source",
    "n N                go to the next or previous line with a cost",
    "Esc, Left, h       clear the search, or go back",
    "/                  show only the lines that contain some text",
    "s                  sort the functions by self cost, total cost or name",
    "Tab                show the next event",
    "Space              in top, pause or resume the display",
    "?                  show this page",
    "q, Ctrl-C          quit",
];
const NOTE_WIDTH: usize = 78;

pub struct Browser {
    page: Page,
    /// The way back.
    earlier: Vec<Page>,
    event: usize,
    order: Order,
    is_typing: bool,
    is_live: bool,
    pub is_frozen: bool,
    /// How many entries fitted at the last drawing.
    height: usize,
}

struct Page {
    subject: Subject,
    search: String,
    entries: Vec<Entry>,
    notes: Vec<String>,
    cursor: usize,
    first_shown: usize,
}

impl Page {
    fn new(subject: Subject) -> Self {
        Self {
            subject,
            search: String::new(),
            entries: Vec::new(),
            notes: Vec::new(),
            cursor: 0,
            first_shown: 0,
        }
    }

    fn selected(&self) -> Option<&Function> {
        match &self.subject {
            Subject::Source(function) => Some(function),
            _ => self.entries.get(self.cursor)?.function(),
        }
    }

    fn go_to(&mut self, index: usize) {
        self.cursor = index.min(self.entries.len().saturating_sub(1));
    }

    fn go_to_first_cost(&mut self, mut among: impl Iterator<Item = usize>) {
        let has_cost = |&index: &usize| !self.entries[index].cost().total.is_zero();
        self.cursor = among.find(has_cost).unwrap_or(self.cursor);
    }
}

impl Browser {
    pub fn new(event: usize, ranking: Ranking, is_live: bool) -> Self {
        Self {
            page: Page::new(Subject::Functions),
            earlier: Vec::new(),
            event,
            order: if ranking == Ranking::Total { Order::Total } else { Order::Own },
            is_typing: false,
            is_live,
            is_frozen: false,
            height: 0,
        }
    }

    /// Fills the page again. A cursor that has been moved stays with its function.
    pub fn refresh(&mut self, scene: &Scene) {
        let (page, event) = (&mut self.page, self.event);
        let selected = page.selected().filter(|_| page.cursor > 0).cloned();
        (page.entries, page.notes) = match &page.subject {
            Subject::Help => (help(&scene.notes), Vec::new()),
            _ if event >= scene.profile.events.len() => Default::default(),
            Subject::Functions => (scene.functions(event, self.order), scene.notes.clone()),
            Subject::Calls(function) => (scene.calls(event, function), scene.notes.clone()),
            Subject::Source(function) => scene.source(event, function),
        };
        let wanted = page.search.to_lowercase();
        page.entries.retain(|entry| entry.matches(&wanted));
        let places = (0..page.entries.len()).filter(|&index| {
            selected.is_some() && page.entries[index].function() == selected.as_ref()
        });
        // One function can be both a caller and a callee.
        page.go_to(places.min_by_key(|index| index.abs_diff(page.cursor)).unwrap_or(page.cursor));
    }

    /// Breaks when it is time to quit.
    pub fn press(&mut self, key: KeyEvent, scene: &Scene) -> ControlFlow<()> {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        let page = &mut self.page;
        match key.code {
            KeyCode::Char('c') if is_control => return ControlFlow::Break(()),
            _ if is_control => {}
            KeyCode::Enter if self.is_typing => self.is_typing = false,
            KeyCode::Char(typed) if self.is_typing => self.search(scene, |text| text.push(typed)),
            KeyCode::Backspace if self.is_typing => self.search(scene, |text| _ = text.pop()),
            KeyCode::Esc if self.is_typing || !page.search.is_empty() => {
                self.is_typing = false;
                self.search(scene, String::clear);
            }
            KeyCode::Char('q') => return ControlFlow::Break(()),
            KeyCode::Char('/') => self.is_typing = true,
            KeyCode::Up | KeyCode::Char('k') => page.go_to(page.cursor.saturating_sub(1)),
            KeyCode::Down | KeyCode::Char('j') => page.go_to(page.cursor + 1),
            KeyCode::PageUp => page.go_to(page.cursor.saturating_sub(self.height)),
            KeyCode::PageDown => page.go_to(page.cursor + self.height),
            KeyCode::Home | KeyCode::Char('g') => page.go_to(0),
            KeyCode::End | KeyCode::Char('G') => page.go_to(usize::MAX),
            KeyCode::Char('n') => page.go_to_first_cost(page.cursor + 1..page.entries.len()),
            KeyCode::Char('N') => page.go_to_first_cost((0..page.cursor).rev()),
            KeyCode::Enter | KeyCode::Right | KeyCode::Char('l') => {
                self.open_selected(Subject::Calls, scene)
            }
            KeyCode::Char('a') => self.open_selected(Subject::Source, scene),
            KeyCode::Char('?') => self.open(Subject::Help, scene),
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace | KeyCode::Char('h') => {
                if let Some(earlier) = self.earlier.pop() {
                    (self.page, self.is_typing) = (earlier, false);
                    self.refresh(scene);
                }
            }
            KeyCode::Char('s') if page.subject == Subject::Functions => {
                page.cursor = 0;
                self.order = match self.order {
                    Order::Own => Order::Total,
                    Order::Total => Order::Name,
                    Order::Name => Order::Own,
                };
                self.refresh(scene);
            }
            KeyCode::Tab => {
                self.event = (self.event + 1) % scene.profile.events.len().max(1);
                self.refresh(scene);
            }
            KeyCode::Char(' ') => self.is_frozen = self.is_live && !self.is_frozen,
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn search(&mut self, scene: &Scene, edit: impl FnOnce(&mut String)) {
        edit(&mut self.page.search);
        self.page.cursor = 0;
        self.refresh(scene);
    }

    fn open_selected(&mut self, subject: fn(Function) -> Subject, scene: &Scene) {
        if let Some(function) = self.page.selected() {
            self.open(subject(function.clone()), scene);
        }
    }

    /// The cursor starts on the first of the costliest lines.
    fn open(&mut self, subject: Subject, scene: &Scene) {
        if subject == self.page.subject {
            return;
        }
        self.is_typing = false;
        self.earlier.push(std::mem::replace(&mut self.page, Page::new(subject)));
        self.refresh(scene);
        let page = &mut self.page;
        let total = |&index: &usize| page.entries[index].cost().total.period;
        page.cursor = (0..page.entries.len()).rev().max_by_key(total).unwrap_or(0);
        page.first_shown = page.cursor.saturating_sub(self.height / 2);
    }
}

fn help(notes: &[String]) -> Vec<Entry> {
    let mut entries = vec![Entry::Heading("Keys".into())];
    entries.extend(KEYS.map(|line| Entry::Prose(line.into())));
    entries.extend((!notes.is_empty()).then(|| Entry::Heading("Notes".into())));
    for note in notes {
        entries.extend(
            paragraph("- ", note, NOTE_WIDTH).lines().map(|line| Entry::Prose(line.into())),
        );
    }
    entries
}
