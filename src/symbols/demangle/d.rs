//! D's qualified names. Types and template arguments lie between their parts, and are only skipped.

/// Types nest far less than this in any real program.
const MAX_DEPTH: usize = 100;

pub fn demangle(symbol: &str) -> Option<String> {
    if symbol == "_Dmain" {
        return Some("D main".into());
    }
    let mut parser = Parser { symbol: symbol.as_bytes(), at: 2, depth: 0 };
    let parts = symbol.starts_with("_D").then(|| parser.qualified_name())??;
    // All that is left is its type, or for a function the type of the result.
    if !parser.eat(b"Z") {
        parser.skip_own_type()?;
    }
    (parser.at == symbol.len()).then(|| String::from_utf8_lossy(&parts.join(&b'.')).into())
}

#[derive(Clone, Copy)]
struct Parser<'s> {
    symbol: &'s [u8],
    at: usize,
    depth: usize,
}

impl<'s> Parser<'s> {
    fn rest(&self) -> &'s [u8] {
        &self.symbol[self.at..]
    }

    fn take(&mut self, length: usize) -> Option<&'s [u8]> {
        self.rest().get(..length).inspect(|_| self.at += length)
    }

    fn eat(&mut self, text: &[u8]) -> bool {
        self.rest().starts_with(text) && self.take(text.len()).is_some()
    }

    fn take_while(&mut self, holds: impl Fn(&u8) -> bool) -> Option<&'s str> {
        str::from_utf8(self.take(self.rest().iter().take_while(|byte| holds(byte)).count())?).ok()
    }

    fn number(&mut self) -> Option<usize> {
        self.take_while(u8::is_ascii_digit)?.parse().ok()
    }

    /// `Q` and a distance in base 26, whose last digit is in lower case.
    fn back_reference(&mut self) -> Option<Self> {
        let start = self.at;
        self.eat(b"Q").then_some(())?;
        let digits = self.take_while(u8::is_ascii_uppercase)?.bytes().map(|digit| digit - b'A');
        let last = self.take(1).filter(|it| it[0].is_ascii_lowercase())?[0] - b'a';
        let distance = digits
            .chain([last])
            .try_fold(0usize, |sum, it| sum.checked_mul(26)?.checked_add(it.into()))?;
        Some(Self { at: start.checked_sub(distance)?, ..*self })
    }

    fn identifier(&mut self) -> Option<&'s [u8]> {
        let plain = |parser: &mut Self| parser.number().and_then(|length| parser.take(length));
        if self.rest().starts_with(b"Q") { plain(&mut self.back_reference()?) } else { plain(self) }
    }

    fn starts_part(mut self) -> bool {
        self.eat(b"__T") || self.eat(b"__U") || self.identifier().is_some()
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < MAX_DEPTH)?;
        parse(self).inspect(|_| self.depth -= 1)
    }

    fn qualified_name(&mut self) -> Option<Vec<&'s [u8]>> {
        let (mut parts, mut template) = (Vec::new(), None);
        while self.starts_part() {
            let is_template = self.eat(b"__T") || self.eat(b"__U");
            let name = self.identifier()?;
            // A template's one member has the template's name.
            parts.extend(Some(name).filter(|&name| template != Some(name) && !name.is_empty()));
            template = is_template.then_some(name);
            while is_template && !self.eat(b"Z") {
                self.nested(Self::skip_template_argument)?;
            }
            // `M` marks a method. Among parameters it is something else, and no function type follows.
            let mut ahead = *self;
            if ahead.eat(b"M") {
                while [&b"x"[..], b"y", b"O", b"Ng"].iter().any(|it| ahead.eat(it)) {}
            }
            if matches!(ahead.rest(), [b'F' | b'U' | b'W' | b'R', ..]) {
                *self = ahead;
                self.nested(Self::skip_parameters)?;
            }
        }
        (!parts.is_empty()).then_some(parts)
    }

    fn skip_parameters(&mut self) -> Option<()> {
        self.take(1)?;
        while let [b'N', b'a'..=b'f' | b'i'..=b'm', ..] = self.rest() {
            self.take(2);
        }
        while !(self.eat(b"Z") || self.eat(b"X") || self.eat(b"Y")) {
            while [&b"M"[..], b"Nk", b"I", b"J", b"K", b"L"].iter().any(|it| self.eat(it)) {}
            self.skip_type()?;
        }
        Some(())
    }

    fn skip_type(&mut self) -> Option<()> {
        self.nested(|it| match *it.rest().first()? {
            b'Q' => it.back_reference().map(drop),
            b'F' | b'U' | b'W' | b'R' | b'Y' => it.skip_parameters().and_then(|()| it.skip_type()),
            _ => match it.take(1)?[0] {
                b'A' | b'P' | b'O' | b'D' | b'x' | b'y' => it.skip_type(),
                b'G' => it.number().and_then(|_| it.skip_type()),
                b'H' => it.skip_type().and_then(|()| it.skip_type()),
                b'C' | b'S' | b'E' | b'T' | b'I' => it.qualified_name().map(drop),
                b'B' => (0..it.number()?).try_for_each(|_| it.skip_type()),
                b'N' if it.eat(b"n") => Some(()),
                b'N' => it.take(1).and_then(|_| it.skip_type()),
                b'z' => it.take(1).map(drop),
                basic => basic.is_ascii_lowercase().then_some(()),
            },
        })
    }

    fn skip_template_argument(&mut self) -> Option<()> {
        self.eat(b"H");
        match self.take(1)?[0] {
            b'T' => self.skip_type(),
            b'V' => self.skip_type().and_then(|()| self.skip_value()),
            b'S' if self.rest().starts_with(b"_D") => self.skip_symbol(),
            b'S' => self.qualified_name().map(drop),
            b'X' => self.identifier().map(drop),
            _ => None,
        }
    }

    fn skip_symbol(&mut self) -> Option<()> {
        self.take(2)?;
        self.qualified_name()?;
        self.skip_own_type()
    }

    /// A method's can be a back reference after the `M`.
    fn skip_own_type(&mut self) -> Option<()> {
        self.eat(b"M");
        self.skip_type()
    }

    fn skip_value(&mut self) -> Option<()> {
        self.nested(|it| match it.take(1)?[0] {
            b'n' => Some(()),
            b'i' | b'N' => it.take_while(u8::is_ascii_digit).map(drop),
            b'e' => {
                it.take_while(|byte| byte.is_ascii_hexdigit() || b"NI".contains(byte))?;
                (it.eat(b"PN") || it.eat(b"P")).then(|| it.number());
                Some(())
            }
            b'a' | b'w' | b'd' => it
                .number()
                .and_then(|bytes| it.take(bytes.checked_mul(2)?.checked_add(1)?))
                .map(drop),
            b'A' | b'S' => (0..it.number()?).try_for_each(|_| it.skip_value()),
            b'f' => it.skip_symbol(),
            _ => None,
        })
    }
}
