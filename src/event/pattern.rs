//! Tracepoints named with wildcards, such as `sched:*`.

use regex_lite::{Regex, RegexBuilder};

use super::{EventGroup, EventSpec, Selector};

impl EventSpec {
    pub fn is_pattern(&self) -> bool {
        self.pattern().is_some()
    }

    fn pattern(&self) -> Option<Regex> {
        let Selector::Tracepoint { subsystem, name } = &self.selector else { return None };
        let glob = Some(format!("{subsystem}:{name}")).filter(|glob| glob.contains(['*', '?']))?;
        let pattern = regex_lite::escape(&glob).replace(r"\*", ".*").replace(r"\?", ".");
        RegexBuilder::new(&format!("^{pattern}$")).case_insensitive(true).build().ok()
    }

    /// `None` unless it is a pattern that some of them match.
    fn matches(&self, tracepoints: &[String]) -> Option<Vec<Self>> {
        let pattern = self.pattern()?;
        let letters = self.label.splitn(3, ':').nth(2);
        let found = tracepoints.iter().filter(|it| pattern.is_match(it)).filter_map(|tracepoint| {
            let (subsystem, name) = tracepoint.split_once(':')?;
            Some(Self {
                label: letters.map_or(tracepoint.clone(), |it| format!("{tracepoint}:{it}")),
                selector: Selector::Tracepoint { subsystem: subsystem.into(), name: name.into() },
                ..self.clone()
            })
        });
        Some(found.collect::<Vec<_>>()).filter(|found| !found.is_empty())
    }
}

/// Replaces each pattern by the `tracepoints` that it matches, which are asked for only if there is
/// one. A pattern that matches none is left for the backend to refuse.
pub fn expand(groups: Vec<EventGroup>, tracepoints: impl Fn() -> Vec<String>) -> Vec<EventGroup> {
    if !groups.iter().flat_map(|group| &group.members).any(EventSpec::is_pattern) {
        return groups;
    }
    let tracepoints = tracepoints();
    let expanded = |spec: EventSpec| spec.matches(&tracepoints).unwrap_or_else(|| vec![spec]);
    let regrouped = |EventGroup { members }| {
        let is_alone = members.len() == 1;
        let members = members.into_iter().flat_map(expanded);
        match is_alone {
            true => members.map(|spec| EventGroup { members: vec![spec] }).collect(),
            false => vec![EventGroup { members: members.collect() }],
        }
    };
    groups.into_iter().flat_map(regrouped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(list: &str) -> Vec<String> {
        let known = || ["irq:entry", "sched:wake", "sched:waking"].map(String::from).into();
        let labels = |group: EventGroup| {
            group.members.into_iter().map(|spec| spec.label).collect::<Vec<_>>().join(" ")
        };
        expand(crate::event::parse(list).unwrap(), known).into_iter().map(labels).collect()
    }

    #[test]
    fn matches_take_a_patterns_place_its_group_and_its_modifiers() {
        assert_eq!(expanded("Sched:*:k,cs"), ["sched:wake:k", "sched:waking:k", "cs"]);
        assert_eq!(expanded("{cs,*:*n*}:k"), ["cs:k irq:entry:k sched:waking:k"]);
        assert_eq!(expanded("sched:wak?"), ["sched:wake"]);
        assert_eq!(expanded("sched:ak*,s.hed:*"), ["sched:ak*", "s.hed:*"]);
    }
}
