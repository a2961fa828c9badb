//! The text of a sample's code: its whole stack, or its own instruction.

use super::{Field, Options};
use crate::profile::TRUNCATED;
use crate::profile::{Caller, Frame, LocationId, Profile, StackId};
use crate::view::report::short_line;
use crate::view::text::printable;

const UNKNOWN: &str = "[unknown]";
const UNKNOWN_LINE: &str = "??:0";

/// Each location is formatted once. Whole stacks are not kept, as they can add up to gigabytes.
pub struct FrameText<'p> {
    profile: &'p Profile,
    options: &'p Options,
    /// By location, as lines of a stack and as the end of a sample's one line.
    in_stack: Vec<Option<String>>,
    alone: Vec<Option<String>>,
    truncated: String,
    latest: Option<StackId>,
    text: String,
}

impl<'p> FrameText<'p> {
    pub fn new(profile: &'p Profile, options: &'p Options) -> Self {
        let unformatted = vec![None; profile.locations.len()];
        Self {
            profile,
            options,
            in_stack: unformatted.clone(),
            alone: unformatted,
            truncated: truncation_mark(options),
            latest: None,
            text: String::new(),
        }
    }

    /// A line for each frame, innermost first.
    pub fn whole_stack(&mut self, stack: StackId) -> &str {
        if self.latest.replace(stack) != Some(stack) {
            self.text.clear();
            let mut next = Caller::Stack(stack);
            while let Caller::Stack(stack) = next {
                let stack = self.profile.stacks[stack as usize];
                self.text += self.in_stack[stack.location as usize]
                    .get_or_insert_with(|| stack_lines(self.profile, self.options, stack.location));
                next = stack.caller;
            }
            if next == Caller::Truncated {
                self.text += &self.truncated;
            }
        }
        &self.text
    }

    /// Named by the function that holds the code, as there is room for only one.
    pub fn instruction(&mut self, stack: StackId) -> &str {
        let (profile, id) = (self.profile, self.profile.stacks[stack as usize].location);
        self.alone[id as usize].get_or_insert_with(|| match profile.frames(id) {
            [] => String::new(),
            frames @ [innermost, ..] => {
                let frame = Frame { line: innermost.line, ..frames[frames.len() - 1] };
                describe(profile, self.options, id, frame, false)
            }
        })
    }
}

/// Shaped as a frame, so that readers take it for the outermost one.
fn truncation_mark(options: &Options) -> String {
    let parts = [
        (Field::Sym, format!(" {TRUNCATED}")),
        (Field::Dso, format!(" ({UNKNOWN})")),
        (Field::Srcline, format!("\n  {UNKNOWN_LINE}")),
    ];
    let wanted = parts.into_iter().filter(|(field, _)| options.has(*field));
    format!("\t{:16x}{}\n", 0, wanted.map(|(_, text)| text).collect::<String>())
}

fn stack_lines(profile: &Profile, options: &Options, id: LocationId) -> String {
    let line =
        |frame, is_inlined| format!("\t{}\n", describe(profile, options, id, frame, is_inlined));
    let Some((&outermost, inner)) = profile.frames(id).split_last() else { return String::new() };
    let inner = inner.iter().filter(|_| options.shows_inlined);
    inner.map(|&frame| line(frame, true)).chain([line(outermost, false)]).collect()
}

fn describe(
    profile: &Profile,
    options: &Options,
    id: LocationId,
    frame: Frame,
    is_inlined: bool,
) -> String {
    let location = &profile.locations[id as usize];
    let mut text = format!("{:16x}", location.offset);
    if options.has(Field::Sym) {
        text += &format!(" {}", printable(profile.string(frame.function)));
        if let Some(distance) = options.function_offsets.of(id) {
            let piece = if is_inlined { "" } else { &distance.piece };
            text += &format!("{}+{:#x}", printable(piece), distance.bytes);
        } else if let Some(start) = location.nameless_start.filter(|_| !is_inlined) {
            // Readers cut off one offset, and would merge all of a binary's nameless functions.
            text += &format!("+{:#x}", location.offset.saturating_sub(start));
        }
    }
    if options.has(Field::Dso) && !is_inlined {
        let path = profile.module(location).map(|module| String::from_utf8_lossy(&module.path));
        text += &format!(" ({})", printable(path.as_deref().unwrap_or(UNKNOWN)));
    }
    if options.has(Field::Srcline) {
        let line = frame.line.map(|line| short_line(profile, line));
        text += &format!("\n  {}", printable(line.as_deref().unwrap_or(UNKNOWN_LINE)));
    }
    if is_inlined {
        text += " (inlined)";
    }
    text
}
