//! Lays a page out on a screen of any size.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::scene::{Entry, Order, Subject};
use super::{Browser, Scene};
use crate::profile::Cost;
use crate::view::names::{shorten, shorten_command, shorten_end, shorten_function};
use crate::view::terminal::Terminal;
use crate::view::text::printable;
use crate::view::tint::Tint;
use crate::view::{number, report};

/// Two lines of title and the column heads above, a note and the keys below.
const FRAMING_LINES: usize = 5;
/// Self, Total and Samples, with their gaps.
const FIGURES_WIDTH: usize = 26;
/// On a narrower screen the function has all the room.
const LEAST_WIDTH_FOR_PLACES: usize = 72;

pub fn all(frame: &mut Frame, browser: &mut Browser, scene: &Scene, terminal: Terminal) {
    let area = frame.area();
    let (width, height) =
        (usize::from(area.width), usize::from(area.height).saturating_sub(FRAMING_LINES).max(1));
    browser.height = height;
    let page = &mut browser.page;
    let latest_start = page.cursor.min(page.entries.len().saturating_sub(height));
    page.first_shown =
        page.first_shown.min(latest_start).max((page.cursor + 1).saturating_sub(height));

    let (page, bold) = (&browser.page, Style::new().bold());
    let whole = scene.profile.events.get(browser.event).map(|event| event.cost);
    let shows_off_cpu = page.entries.iter().any(|entry| !entry.cost().off_cpu.is_zero());
    let has_line = |entry: &Entry| matches!(entry, Entry::Function { hottest_line, .. } if !hottest_line.is_empty());
    let shows_lines = page.entries.iter().any(has_line);
    let table =
        Table { terminal, width, whole: whole.unwrap_or_default(), shows_off_cpu, shows_lines };
    let fitted = |text: String| shorten_end(&printable(&text), width, terminal.ellipsis());
    let mut lines = vec![
        Line::styled(fitted(title(browser, scene, width, terminal)), bold),
        Line::raw(fitted(status(browser, scene))),
        Line::styled(table.heads(&page.subject), bold.underlined()),
    ];
    for index in page.first_shown..page.first_shown + height {
        let line = |entry| table.line(entry, index == page.cursor);
        lines.push(page.entries.get(index).map(line).unwrap_or_default());
    }
    lines.push(Line::raw(fitted(match &*page.notes {
        [] => String::new(),
        [note] => format!("note: {note}"),
        [first, ..] => format!("note 1 of {}: {first}", page.notes.len()),
    })));
    lines.push(Line::styled(fitted(prompt(browser)), bold));
    for (line, y) in lines.into_iter().zip(area.top()..area.bottom()) {
        frame.render_widget(line, Rect { y, height: 1, ..area });
    }
}

fn title(browser: &Browser, scene: &Scene, width: usize, terminal: Terminal) -> String {
    let run = scene.profile.sources.iter().find_map(|source| source.run.as_ref());
    match (&browser.page.subject, run) {
        (Subject::Functions, Some(run)) => {
            let room = width.saturating_sub(report::TITLE.len());
            report::TITLE.to_owned() + &shorten_command(&run.command, room, terminal.ellipsis())
        }
        (Subject::Functions, None) => "Profile".into(),
        (Subject::Calls(function), _) => format!("Callers and callees of {}", function.name),
        (Subject::Source(function), _) => format!("Source of {}", function.name),
        (Subject::Help, _) => "Help".into(),
    }
}

fn status(browser: &Browser, scene: &Scene) -> String {
    if browser.event >= scene.profile.events.len() {
        return if browser.is_live { "waiting for the first samples" } else { "no events" }.into();
    }
    let mut text = report::heading(scene.profile, browser.event);
    if let Some(run) = scene
        .profile
        .sources
        .iter()
        .find_map(|source| source.run.as_ref())
        .filter(|_| browser.is_live)
    {
        text += &format!(", in the last {}", number::duration(run.wall_time));
    }
    if browser.page.subject == Subject::Functions {
        text += match browser.order {
            Order::Own => "; by self cost",
            Order::Total => "; by total cost",
            Order::Name => "; by name",
        };
    }
    text + if browser.is_frozen { "; frozen" } else { "" }
}

fn prompt(browser: &Browser) -> String {
    let search = &browser.page.search;
    match &browser.page.subject {
        _ if browser.is_typing => format!("/{search}_"),
        _ if !search.is_empty() => format!("/{search}  Esc clear  Enter calls  a source  q quit"),
        Subject::Functions => {
            "Enter calls  a source  / search  s sort  ? help and notes  q quit".into()
        }
        Subject::Calls(_) => "Enter follow  a source  / search  Esc back  ? help  q quit".into(),
        Subject::Source(_) => "n next cost  Enter calls  / search  Esc back  ? help  q quit".into(),
        Subject::Help => "Esc back  q quit".into(),
    }
}

struct Table {
    terminal: Terminal,
    width: usize,
    whole: Cost,
    /// In place of the samples.
    shows_off_cpu: bool,
    shows_lines: bool,
}

impl Table {
    fn heads(&self, subject: &Subject) -> String {
        let rest = match subject {
            Subject::Help => return String::new(),
            Subject::Source(_) => "Source".into(),
            Subject::Functions | Subject::Calls(_) => self.names("Function", "Binary", "Source"),
        };
        format!(
            "{:>6}  {:>6}  {:>8}  {rest}",
            "Self",
            "Total",
            if self.shows_off_cpu { "Off CPU" } else { "Samples" }
        )
    }

    fn line(&self, entry: &Entry, is_selected: bool) -> Line<'static> {
        let style = if is_selected { Style::new().reversed() } else { Style::new() };
        let text = match entry {
            Entry::Heading(text) => {
                let text = shorten(&printable(text), self.width, self.terminal.ellipsis());
                return Line::styled(text, style.bold());
            }
            Entry::Prose(text) => return Line::styled(printable(text).into_owned(), style),
            Entry::Text { text, .. } => printable(text).into_owned(),
            Entry::Function { function, hottest_line, .. } => {
                self.names(&function.name, &function.binary, hottest_line)
            }
        };
        let cost = entry.cost();
        let samples = match (self.shows_off_cpu, cost.own.samples) {
            (true, _) => self.percent(cost.off_cpu),
            (false, 0) => String::new(),
            (false, samples) => number::grouped(samples),
        };
        let shares = [cost.own, cost.total]
            .map(|cost| self.share(cost, self.terminal.has_colour && !is_selected));
        let rest = Span::raw(format!("{samples:>8}  {text}"));
        Line::from_iter(shares.into_iter().chain([rest])).style(style)
    }

    fn percent(&self, cost: Cost) -> String {
        if cost.is_zero() { String::new() } else { number::percent(cost.percent_of(self.whole)) }
    }

    fn share(&self, cost: Cost, has_colour: bool) -> Span<'static> {
        let (percent, text) = (cost.percent_of(self.whole), self.percent(cost));
        let style = match Tint::of_share(percent) {
            Tint::Bad if has_colour => Style::new().fg(Color::Red),
            Tint::Caution if has_colour => Style::new().fg(Color::Yellow),
            _ => Style::new(),
        };
        Span::styled(format!("{text:>6}  "), style)
    }

    fn names(&self, function: &str, binary: &str, line: &str) -> String {
        let (room, ellipsis) = (self.width.saturating_sub(FIGURES_WIDTH), self.terminal.ellipsis());
        let function = |width| shorten_function(&printable(function), width, ellipsis);
        if self.width < LEAST_WIDTH_FOR_PLACES {
            return function(room);
        }
        let place = |text, width| padded(shorten(&printable(text), width, ellipsis), width);
        let mut places = "  ".to_owned() + &place(binary, room / 5);
        if self.shows_lines {
            places = places + "  " + &place(line, room / 4);
        }
        let width = room - places.width();
        padded(function(width), width) + &places
    }
}

fn padded(text: String, width: usize) -> String {
    let padding = " ".repeat(width.saturating_sub(text.width()));
    text + &padding
}
