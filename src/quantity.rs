//! Numbers as people type them: `10000`, `10_000`, `10k`, `1.5M`, `1e6`, `0x2710`.

use std::time::Duration;

/// A whole number, with decimal suffixes.
pub fn count(text: &str) -> Result<u64, String> {
    scaled(
        text,
        &[("", 1), ("k", 1_000), ("m", 1_000_000), ("g", 1_000_000_000), ("t", 1_000_000_000_000)],
    )
    .map_err(|problem| problem.explain(text, "a number such as 10000, 10k or 1.5M"))
}

/// As [`count`], or else a decimal such as `0.25`.
pub fn count_or_fraction(text: &str) -> Result<f64, String> {
    let fraction = text.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
    count(text).map(|count| count as f64).or_else(|why| fraction.ok_or(why))
}

/// A number of bytes, with binary suffixes.
pub fn bytes(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_lowercase();
    let bare = match lower.starts_with("0x") {
        true => &lower,
        false => lower.strip_suffix("ib").or(lower.strip_suffix('b')).unwrap_or(&lower),
    };
    scaled(bare, &[("", 1), ("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30)])
        .map_err(|problem| problem.explain(text, "a size such as 8192, 16K or 4M"))
}

/// A length of time, in `bare_unit` if it names none.
pub fn duration(text: &str, bare_unit: &str) -> Result<Duration, String> {
    const SECOND: u64 = 1_000_000_000;
    const UNITS: [(&str, u64); 10] = [
        ("ns", 1),
        ("us", 1_000),
        ("µs", 1_000),
        ("ms", 1_000_000),
        ("msec", 1_000_000),
        ("s", SECOND),
        ("sec", SECOND),
        ("m", 60 * SECOND),
        ("min", 60 * SECOND),
        ("h", 3600 * SECOND),
    ];
    let is_bare = !text.trim_end().ends_with(char::is_alphabetic);
    let nanoseconds = scaled(&format!("{text}{}", if is_bare { bare_unit } else { "" }), &UNITS);
    nanoseconds
        .map(Duration::from_nanos)
        .map_err(|problem| problem.explain(text, "a time such as 250ms, 1.5s or 2min"))
}

/// A limit on time. It has no default unit: the tables, the JSON and habit each suggest another.
pub fn time_limit(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let number = text.trim_end_matches(char::is_alphabetic).trim_end();
    match text {
        _ if is_zero(text) => Ok(Duration::ZERO),
        _ if is_bare(text) => Err(format!(
            "'{text}' needs a unit; write {text}ns, {text}us, {text}ms, {text}s or {text}min"
        )),
        _ if text[number.len()..].trim().eq_ignore_ascii_case("m") && is_bare(number) => {
            Err(format!(
                "'{text}' could be minutes, milliseconds or millions; write {number}min, {number}s or {number}ms"
            ))
        }
        _ => duration(text, ""),
    }
}

/// A limit on memory. Other tools give that in bytes, KiB or MiB, so it has no default unit.
pub fn size_limit(text: &str) -> Result<u64, String> {
    match text.trim() {
        text if is_bare(text) && !is_zero(text) => {
            Err(format!("'{text}' needs a unit; write {text}B, {text}K, {text}M or {text}G"))
        }
        text => bytes(text),
    }
}

/// A limit in percent, as a fraction. It needs its sign, and may be above 100%.
pub fn percent_limit(text: &str) -> Result<f64, String> {
    let text = text.trim();
    let number = text.strip_suffix('%').unwrap_or(text).trim_end().parse::<f64>().ok();
    match number.filter(|number| *number >= 0.0 && number.is_finite()) {
        Some(number) if text.ends_with('%') || number == 0.0 => Ok(number / 100.0),
        Some(number) => {
            let hundredfold = (number * 1e12).round() / 1e10;
            Err(format!(
                "'{text}' could be a percentage or a fraction; write {number}% or {hundredfold}%"
            ))
        }
        None => Err(format!("'{text}' is not a percentage such as 5% or 0.5%")),
    }
}

fn is_zero(text: &str) -> bool {
    text.parse() == Ok(0.0)
}

/// Whether it is a number without a suffix.
fn is_bare(text: &str) -> bool {
    matches!(scaled(text, &[("", 1)]), Ok(_) | Err(Problem::Fraction))
}

/// A share from 0 to 100, with or without its sign.
pub fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or_else(|| format!("'{text}' is not a percentage from 0 to 100, such as 0.5 or 2%"))
}

enum Problem {
    Malformed,
    Comma,
    Fraction,
    TooLarge,
}

impl Problem {
    fn explain(self, text: &str, expected: &str) -> String {
        match self {
            Self::Malformed => format!("'{text}' is not {expected}"),
            Self::Comma => format!(
                "the comma in '{text}' could group thousands or start a fraction; write {expected}"
            ),
            Self::Fraction => format!("'{text}' is not a whole number"),
            Self::TooLarge => format!("'{text}' is too large"),
        }
    }
}

fn scaled(text: &str, suffixes: &[(&str, u64)]) -> Result<u64, Problem> {
    let text: String =
        text.to_lowercase().chars().filter(|&c| c != '_' && !c.is_whitespace()).collect();
    if let Some(hex) = text.strip_prefix("0x") {
        return u64::from_str_radix(hex, 16).map_err(|_| Problem::Malformed);
    }
    if text.contains(',') {
        return Err(Problem::Comma);
    }
    let (number, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let (_, factor) =
        suffixes.iter().find(|(name, _)| *name == suffix).ok_or(Problem::Malformed)?;
    let (mantissa, exponent) = number.split_once('e').unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));

    // Integer arithmetic, so that 1.1k is exactly 1100.
    let digits: u128 = format!("{whole}{fraction}").parse().map_err(|_| Problem::Malformed)?;
    let power = |exponent| 10u128.checked_pow(exponent).ok_or(Problem::TooLarge);
    let up = power(exponent.parse().map_err(|_| Problem::Malformed)?)?;
    let down = power(fraction.len() as u32)?;
    let product = digits
        .checked_mul(up)
        .and_then(|n| n.checked_mul((*factor).into()))
        .ok_or(Problem::TooLarge)?;
    // No decimal fraction of a binary unit comes out whole, and nobody means the odd part of a byte.
    if product % down != 0 && !(*factor > 1 && factor.is_power_of_two()) {
        return Err(Problem::Fraction);
    }
    u64::try_from(product / down).map_err(|_| Problem::TooLarge)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_read_as_typed() {
        for text in ["10000", "10k", "10K", " 10 k", "10_000", "1e4", "0.01M", "0x2710", "10000\r"]
        {
            assert_eq!(count(text), Ok(10_000), "{text}");
        }
        assert_eq!(count("1.1k"), Ok(1100));
        assert_eq!(bytes("16KiB"), Ok(16384));
        assert_eq!(bytes("0.5 MB"), Ok(1 << 19));
        assert_eq!(bytes("0x1b"), Ok(27));
        for text in ["1500", "1.5s", " 1.5 S\r", "1500ms", "0.025min"] {
            assert_eq!(duration(text, "ms"), Ok(Duration::from_millis(1500)), "{text}");
        }
        assert_eq!(percent("2.5 %"), Ok(2.5));
    }

    #[test]
    fn a_limit_without_its_unit_is_refused_with_the_spellings() {
        assert!(time_limit("1.5").unwrap_err().contains("1.5ms, 1.5s"));
        assert!(time_limit("2 M").unwrap_err().contains("2min, 2s or 2ms"));
        assert!(size_limit("64").unwrap_err().contains("64K, 64M"));
        assert!(percent_limit("0.07").unwrap_err().contains("0.07% or 7%"));
        assert_eq!((percent_limit(" 250 %\r"), percent_limit("0")), (Ok(2.5), Ok(0.0)));
    }

    #[test]
    fn each_refusal_names_its_cause() {
        for (text, cause) in [
            ("10,000", "could group thousands"),
            ("1.5", "not a whole number"),
            ("99999999999G", "too large"),
            ("1e99", "too large"),
            ("-3", "is not a number"),
            ("", "is not a number"),
            ("5x", "is not a number"),
        ] {
            assert!(count(text).unwrap_err().contains(cause), "{text}");
        }
        assert!(percent("NaN").is_err());
    }
}
