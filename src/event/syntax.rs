//! perf's event syntax.
//!
//! ```text
//! list  = item ("," item)*
//! item  = event | "{" event ("," event)* "}" [":" modifiers]
//! event = name [":" modifiers] ["/" terms "/" [modifiers]]
//!       | subsystem ":" name [":" modifiers]
//!       | "mem:" address ["/" length] [":" access] [":" modifiers]
//! ```

use super::{Access, EventGroup, EventSpec, Modifiers, Privilege, Selector, Term};
use crate::quantity;
use crate::usage::UsageError;

pub fn parse(list: &str) -> Result<Vec<EventGroup>, UsageError> {
    let groups = split(list).and_then(|items| items.into_iter().map(group).collect());
    groups.map_err(|problem| UsageError(format!("in the events '{}', {problem}", list.trim())))
}

/// Splits at the commas that are outside braces and term lists.
fn split(list: &str) -> Result<Vec<&str>, String> {
    let (mut items, mut item_start, mut event_start) = (Vec::new(), 0, 0);
    let (mut in_group, mut in_terms) = (false, false);
    for (position, character) in list.char_indices() {
        match character {
            // A breakpoint's length follows a single slash.
            '/' if breakpoint_body(&list[event_start..]).is_none() => in_terms = !in_terms,
            _ if in_terms => {}
            '{' if in_group => return Err("groups cannot be nested".into()),
            '}' if !in_group => return Err("a '}' closes no group".into()),
            '{' => (in_group, event_start) = (true, position + 1),
            '}' => in_group = false,
            ',' => {
                event_start = position + 1;
                if !in_group {
                    items.push(list[item_start..position].trim());
                    item_start = event_start;
                }
            }
            _ => {}
        }
    }
    if in_terms {
        return Err("a list of terms lacks its closing '/', as in cpu/event=0x3c/".into());
    }
    if in_group {
        return Err("a group lacks its closing '}'".into());
    }
    items.push(list[item_start..].trim());
    // A trailing comma is harmless.
    if items.len() > 1 && items.last() == Some(&"") {
        items.pop();
    }
    Ok(items)
}

fn group(item: &str) -> Result<EventGroup, String> {
    let Some((inside, tail)) = item.strip_prefix('{').and_then(|rest| rest.rsplit_once('}')) else {
        return Ok(EventGroup { members: vec![event(item)?] });
    };
    let letters = tail.trim().trim_start_matches(':').trim();
    let shared = required_modifiers(letters)?;
    let mut members = split(inside)?.into_iter().map(event).collect::<Result<Vec<_>, _>>()?;
    for member in &mut members {
        // The privilege levels change what a figure means, so they belong in its label.
        let levels: String = letters.chars().filter(|&letter| "ukhUK".contains(letter)).collect();
        if member.modifiers.privilege.is_unspecified() && !levels.is_empty() {
            member.label = member.label_with(&levels);
            member.modifiers.privilege = shared.privilege;
        }
        let own = &mut member.modifiers;
        own.precise = own.precise.max(shared.precise);
        own.most_precise |= shared.most_precise;
        own.read_group |= shared.read_group;
        own.guest |= shared.guest;
        own.host |= shared.host;
    }
    members[0].modifiers.pinned |= shared.pinned;
    Ok(EventGroup { members })
}

fn event(text: &str) -> Result<EventSpec, String> {
    if text.is_empty() {
        return Err("an event is missing".into());
    }
    if text.contains(['{', '}']) {
        return Err("a group must stand alone between commas, as in {cycles,instructions}:S".into());
    }
    let mut label = text.to_owned();
    let (selector, modifiers) = if let Some(body) = breakpoint_body(text) {
        breakpoint(body)?
    } else if let Some((name, (terms, letters))) =
        text.split_once('/').and_then(|(name, rest)| Some((name, rest.split_once('/')?)))
    {
        let mut terms: Vec<Term> =
            terms.split(',').filter(|term| !term.trim().is_empty()).map(term).collect();
        if let Some(position) = terms.iter().position(|term| term.name.eq_ignore_ascii_case("name"))
        {
            label = terms.remove(position).value.unwrap_or(label);
        }
        let is_named = matches!(plain(name), Ok((Selector::Named { .. }, _)));
        let (name, early) = name.split_once(':').filter(|_| is_named).unwrap_or((name, ""));
        let letters = early.replace([':', ' '], "") + letters.trim().trim_start_matches(':');
        (Selector::Named { name: name.trim().to_owned(), terms }, required_modifiers(&letters)?)
    } else {
        plain(text)?
    };
    Ok(EventSpec { label, selector, modifiers, filter: None })
}

fn term(text: &str) -> Term {
    let (name, value) =
        text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
    let value = value.map(|value| value.trim().trim_matches(['\'', '"']).to_owned());
    Term { name: name.trim().to_owned(), value }
}

fn plain(text: &str) -> Result<(Selector, Modifiers), String> {
    let named = |name: &str| Selector::Named { name: name.to_owned(), terms: Vec::new() };
    let tracepoint = |subsystem: &str, name: &str| Selector::Tracepoint {
        subsystem: subsystem.to_owned(),
        name: name.to_owned(),
    };
    match *text.split(':').map(str::trim).collect::<Vec<_>>() {
        [name] => Ok((named(name), Modifiers::default())),
        [name, second] => match modifiers(second) {
            Some(modifiers) => Ok((named(name), modifiers)),
            None if super::generic::find(name).is_some() => Err(bad_modifiers(second)),
            None => Ok((tracepoint(name, second), Modifiers::default())),
        },
        [name, first, second] => match modifiers(&[first, second].concat()) {
            Some(modifiers) => Ok((named(name), modifiers)),
            None => Ok((tracepoint(name, first), required_modifiers(second)?)),
        },
        _ => {
            Err(format!("'{text}' has too many colons; write modifiers together, as in cycles:up"))
        }
    }
}

/// Whether `text` has a colon that starts a tracepoint's name, rather than modifiers or an address.
pub fn names_tracepoint(text: &str) -> bool {
    // A subsystem and its colon alone are the start of one.
    let text = if text.ends_with(':') { &format!("{text}*") } else { text };
    breakpoint_body(text).is_none() && matches!(plain(text), Ok((Selector::Tracepoint { .. }, _)))
}

fn breakpoint_body(text: &str) -> Option<&str> {
    let (prefix, body) = text.trim_start().split_at_checked(4)?;
    prefix.eq_ignore_ascii_case("mem:").then_some(body)
}

fn breakpoint(body: &str) -> Result<(Selector, Modifiers), String> {
    let mut parts = body.split(':').map(str::trim).peekable();
    let place = parts.next().unwrap_or_default();
    let (address, length) =
        place.split_once('/').map_or((place, None), |(address, length)| (address, Some(length)));
    let is_access =
        |part: &&str| !part.is_empty() && part.chars().all(|letter| "rwxRWX".contains(letter));
    let letters = parts.next_if(is_access).unwrap_or("rw").to_lowercase();
    let access = Access {
        read: letters.contains('r'),
        write: letters.contains('w'),
        execute: letters.contains('x'),
    };
    let address = quantity::count(address)
        .map_err(|_| format!("'{address}' is not an address such as 0x4a5f10"))?;
    let selector =
        Selector::Breakpoint { address, length: length.map(quantity::count).transpose()?, access };
    Ok((selector, required_modifiers(&parts.collect::<String>())?))
}

/// `None` unless every letter is a modifier. Case matters only where perf gives both a meaning.
pub(super) fn modifiers(letters: &str) -> Option<Modifiers> {
    let mut found = Modifiers::default();
    let Privilege { user, kernel, hypervisor } = &mut found.privilege;
    for letter in letters.chars() {
        match letter {
            'u' | 'U' => *user = true,
            'k' | 'K' => *kernel = true,
            'h' => *hypervisor = true,
            'p' if found.precise < 3 => found.precise += 1,
            'P' => found.most_precise = true,
            'S' | 's' => found.read_group = true,
            'D' => found.pinned = true,
            'G' => found.guest = true,
            'H' => found.host = true,
            _ => return None,
        }
    }
    Some(found)
}

fn required_modifiers(letters: &str) -> Result<Modifiers, String> {
    modifiers(letters).ok_or_else(|| bad_modifiers(letters))
}

fn bad_modifiers(letters: &str) -> String {
    format!(
        "'{letters}' is not a set of modifiers; they are u (user), k (kernel), h (hypervisor), \
         p to ppp or P (precise), S (read the group at each sample), D (pinned), G (guest) and H (host)"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(list: &str) -> Vec<Vec<String>> {
        let groups = parse(list).unwrap();
        groups
            .into_iter()
            .map(|group| group.members.into_iter().map(|event| event.label).collect())
            .collect()
    }

    fn only(list: &str) -> EventSpec {
        parse(list).unwrap().remove(0).members.remove(0)
    }

    #[test]
    fn commas_split_events_but_not_terms_or_groups() {
        assert_eq!(
            labels("cycles:u, cpu/event=0x3c,umask=1/k,{a, mem:0x10/4:w, b/x,y/}:S,mem:0x20/8,cs,"),
            [
                vec!["cycles:u"],
                vec!["cpu/event=0x3c,umask=1/k"],
                vec!["a", "mem:0x10/4:w", "b/x,y/"],
                vec!["mem:0x20/8"],
                vec!["cs"]
            ]
        );
    }

    #[test]
    fn a_groups_modifiers_reach_its_members() {
        let group = parse("{cycles:p,instructions,branches:k,cpu/event=1/}:uS").unwrap().remove(0);
        assert!(group.reads_at_overflow());
        let labels: Vec<_> = group.members.iter().map(|event| event.label.as_str()).collect();
        assert_eq!(labels, ["cycles:pu", "instructions:u", "branches:k", "cpu/event=1/u"]);
        assert_eq!(group.members[1].modifiers.privilege, Privilege::USER);
        assert!(!group.members[2].modifiers.privilege.user);
    }

    #[test]
    fn a_colon_starts_modifiers_or_a_tracepoints_name() {
        assert_eq!(only("cycles:ppp").modifiers.precise, 3);
        let tracepoint = only("sched:sched_switch:k");
        assert_eq!(
            tracepoint.selector,
            Selector::Tracepoint { subsystem: "sched".into(), name: "sched_switch".into() }
        );
        assert!(tracepoint.modifiers.privilege.kernel);
    }

    #[test]
    fn only_some_colons_name_a_tracepoint() {
        for text in ["sched:sched_switch", "sched:sched_switch:k", "sched:*", "sched:"] {
            assert!(names_tracepoint(text), "{text}");
        }
        for text in ["sched", "cycles:u", "cycels:u", "r01:u:p", "cycles:x", "cycles:", "mem:0x10"]
        {
            assert!(!names_tracepoint(text), "{text}");
        }
    }

    #[test]
    fn modifiers_count_on_either_side_of_the_terms() {
        let (early, late) = (only("cycles:u/period=5/p"), only("cycles/period=5/up"));
        assert_eq!((early.selector, early.modifiers), (late.selector, late.modifiers));
    }

    #[test]
    fn breakpoints_and_name_terms() {
        let access = Access { read: false, write: true, execute: false };
        assert_eq!(
            only("mem:0x1000/8:w:u").selector,
            Selector::Breakpoint { address: 0x1000, length: Some(8), access }
        );
        assert_eq!(only("cpu/event=1,name='mine'/").label, "mine");
    }

    #[test]
    fn mistakes_are_named() {
        for (list, cause) in [
            ("", "missing"),
            ("a,,b", "missing"),
            ("{}", "missing"),
            ("{a,b", "closing '}'"),
            ("{a,{b}}", "nested"),
            ("a}", "closes no group"),
            ("x{a}", "stand alone"),
            ("cpu/event=1", "closing '/'"),
            ("cycles:x", "not a set of modifiers"),
            ("cycles:pppp", "not a set of modifiers"),
            ("mem:here", "not an address"),
        ] {
            assert!(parse(list).unwrap_err().0.contains(cause), "{list}");
        }
    }

    #[test]
    fn any_text_gives_an_error_or_groups_with_members() {
        let pieces = ["{", "}", ",", "/", ":", "mem:", "u", "S", "=", "a", "0x1", " ", "é"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let list: String =
                (0..random.usize(0..9)).map(|_| random.choice(pieces).unwrap()).collect();
            assert!(
                parse(&list).unwrap_or_default().iter().all(|group| !group.members.is_empty()),
                "{list}"
            );
        }
    }
}
