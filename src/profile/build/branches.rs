//! Gives the branches among a profile's labels their names.

use std::path::Path;

use crate::profile::{End, Frame, Label, Labels, LocationId, Profile, Value};
use crate::sample::Branch;

/// Call once the locations have theirs.
pub fn name(profile: &mut Profile, wanted: &[Label]) {
    if profile.labels.iter().all(|labels| labels.branches.is_empty()) {
        return;
    }
    let named = profile.labels.iter().map(|labels| {
        let mut named = Labels { branches: Vec::new(), ..labels.clone() };
        let detail = |&label| Some((label, value(profile, label, &labels.branches)?));
        named.details.extend(wanted.iter().filter_map(detail));
        named
    });
    profile.relabel(named.collect());
}

fn value(profile: &Profile, label: Label, branches: &[(Branch, [LocationId; 2])]) -> Option<Value> {
    let (branch, ends) = branches.first()?;
    // A call that was inlined is no branch, so functions are those that hold the code.
    let function =
        |id| profile.frames(id).last().map_or("[unknown]", |it| profile.string(it.function));
    let binary = |end: End| profile.string(profile.locations[ends[end as usize] as usize].binary);
    let listed = |text: &dyn Fn(&Branch, [LocationId; 2]) -> String| {
        let entries = branches
            .iter()
            .map(|(branch, ends)| format!("{}/{}", text(branch, *ends), flags(branch)));
        entries.collect::<Vec<_>>().join(" ")
    };
    let text = match label {
        Label::Symbol(end) => function(ends[end as usize]).into(),
        Label::Dso(end) => binary(end).into(),
        Label::Srcline(end) => match profile.frames(ends[end as usize]).first() {
            Some(&Frame { line: Some(line), .. }) => {
                format!(
                    "{}:{}",
                    Path::new(profile.string(line.file)).file_name()?.display(),
                    line.number
                )
            }
            _ => format!("{}:?", binary(end)),
        },
        Label::Mispredict => if branch.was_mispredicted? { "yes" } else { "no" }.into(),
        Label::Brstack => listed(&|branch, _| format!("{:#x}/{:#x}", branch.from, branch.to)),
        Label::Brstacksym => {
            listed(&|_, [from, to]| format!("{}/{}", function(from), function(to)))
        }
        _ => return None,
    };
    Some(text.into())
}

/// As `perf script` has them.
fn flags(branch: &Branch) -> String {
    let letter = |is_so, letter| if is_so { letter } else { '-' };
    let prediction = branch.was_mispredicted.map_or('-', |wrong| if wrong { 'M' } else { 'P' });
    let (transaction, abort) =
        (letter(branch.in_transaction, 'X'), letter(branch.aborted_transaction, 'A'));
    format!("{prediction}/{transaction}/{abort}/{}", branch.cycles)
}
