//! What is kept of a script's text: where its lines begin, and which class each is a member of.

pub struct Source {
    line_starts: Vec<u32>,
    /// Ascending indices of lines, each with its class.
    members: Vec<(usize, usize)>,
    classes: Vec<String>,
}

impl Source {
    /// A method does not know its class, so that goes by the line that it is indented under.
    pub fn new(text: &[u16]) -> Self {
        let mut source = Self { line_starts: Vec::new(), members: Vec::new(), classes: Vec::new() };
        let (mut start, mut outer) = (0, Vec::<(usize, Option<usize>)>::new());
        let is_line_end = |&unit: &u16| matches!(unit, 0x0a | 0x2028 | 0x2029);
        for (index, line) in text.split_inclusive(is_line_end).enumerate() {
            source.line_starts.push(start);
            start += line.len() as u32;
            let Some(indentation) = line.iter().position(|&unit| unit > 0x20) else { continue };
            while outer.pop_if(|(other, _)| *other >= indentation).is_some() {}
            source.members.extend(outer.last().and_then(|(_, class)| Some((index, (*class)?))));
            let class = class_opened_by(&line[indentation..]).map(|name| {
                source.classes.push(name);
                source.classes.len() - 1
            });
            outer.push((indentation, class));
        }
        source
    }

    /// From 0.
    pub fn line_of(&self, position: u32) -> usize {
        self.line_starts.partition_point(|&start| start <= position).saturating_sub(1)
    }

    pub fn class_of(&self, line: usize) -> Option<&str> {
        let index = self.members.binary_search_by_key(&line, |member| member.0).ok()?;
        Some(&self.classes[self.members[index].1])
    }
}

fn class_opened_by(line: &[u16]) -> Option<String> {
    const MAX_LENGTH: usize = 400;
    let is_opening =
        line.iter().rfind(|&&unit| unit > 0x20) == Some(&b'{'.into()) && line.len() < MAX_LENGTH;
    (is_opening && line.windows(6).any(|word| *word == b"class ".map(u16::from))).then_some(())?;
    let line = String::from_utf16_lossy(line);
    let words = Vec::from_iter(
        line.split(|c: char| c.is_whitespace() || c == '{').filter(|word| !word.is_empty()),
    );
    let is_name = |word: &&str| {
        *word != "extends" && word.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
    };
    match words.split_at(words.iter().position(|&word| word == "class")?) {
        ([] | ["export"] | ["export", "default"] | ["return"] | [.., "="], [_, name, ..])
            if is_name(name) =>
        {
            Some((*name).into())
        }
        ([.., name, "="], _) if is_name(name) => Some((*name).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_is_indented_under_its_class() {
        let text = "export class A extends B {\n  f() {\n    g();\n  }\n}\n// a class of {\n  x\nvar C = class {\n\n  h() {}\n";
        let source = Source::new(&Vec::from_iter(text.encode_utf16()));
        assert_eq!(
            [1, 2, 4, 6, 9].map(|line| source.class_of(line)),
            [Some("A"), None, None, None, Some("C")]
        );
        assert_eq!([26, 27].map(|position| source.line_of(position)), [0, 1]);
    }
}
