//! Suggestions for a misspelt name.

use crate::usage::UsageError;

const MAX_SUGGESTIONS: usize = 3;

/// The error for a `what` ("event", "tracepoint") that is none of `known`.
pub fn unknown_name<S: AsRef<str>>(
    what: &str,
    typed: &str,
    known: impl IntoIterator<Item = S>,
) -> UsageError {
    let advice = guess(typed, known);
    let advice = advice.as_deref().unwrap_or("`perfmon list` shows the available events");
    UsageError(format!("unknown {what} '{typed}'; {advice}"))
}

/// `events` are the names that may stand among the `terms`, which are too many to list.
pub fn unknown_term(typed: &str, terms: &[String], events: &[String]) -> UsageError {
    if let Some(advice) = super::perf_terms::advice(typed) {
        return UsageError(format!("perfmon does not have perf's term '{typed}': {advice}"));
    }
    let advice = guess(typed, terms.iter().chain(events))
        .unwrap_or_else(|| format!("this event's terms are {}", terms.join(", ")));
    UsageError(format!("unknown term '{typed}'; {advice}"))
}

pub fn guess<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    match nearest(typed, known).as_slice() {
        [] => None,
        [only] => Some(format!("did you mean {only}?")),
        [first @ .., last] => Some(format!("did you mean {} or {last}?", first.join(", "))),
    }
}

fn nearest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Vec<String> {
    let typed = super::generic::normalise(typed);
    let allowed_edits = (typed.len() / 3).max(1);
    let mut near: Vec<(usize, usize, String)> = known
        .into_iter()
        .filter_map(|name| {
            let normal = super::generic::normalise(name.as_ref());
            // It takes at least this many, and exactly so many to a name that holds what was typed.
            let mut edits = typed.chars().count().abs_diff(normal.chars().count());
            if edits <= allowed_edits {
                edits = strsim::damerau_levenshtein(&typed, &normal);
            }
            let rank = match edits <= allowed_edits {
                true => edits,
                false => {
                    (typed.len() >= 3 && normal.contains(&typed)).then_some(allowed_edits + 1)?
                }
            };
            Some((rank, edits, name.as_ref().to_owned()))
        })
        .collect();
    near.sort();
    near.dedup();
    let best = near.first().map_or(0, |first| first.0);
    near.into_iter()
        .take_while(|entry| entry.0 == best)
        .take(MAX_SUGGESTIONS)
        .map(|entry| entry.2)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typos_and_fragments_find_their_names() {
        let known = ["cycles", "ref-cycles", "cache-misses", "cache-references", "instructions"];
        assert_eq!(nearest("cylces", known), ["cycles"]);
        assert_eq!(nearest("Cache_Miss", known), ["cache-misses"]);
        assert_eq!(nearest("cache", known), ["cache-misses", "cache-references"]);
        assert!(nearest("banana", known).is_empty());
    }
}
