//! Numbers for people to read. They never follow the locale, so that output is the same everywhere.

use crate::profile::Unit;

pub fn amount(unit: Unit, amount: u64) -> String {
    match unit {
        Unit::Count => grouped(amount),
        Unit::Nanoseconds => duration(amount),
    }
}

/// 1,234,567
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// 1,234.57
pub fn grouped_with_hundredths(number: f64) -> String {
    let hundredths = (number * 100.0).round() as u64;
    format!("{}.{:02}", grouped(hundredths / 100), hundredths % 100)
}

/// "1 sample", "2,000 samples"
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// Three significant digits, in the largest of `units` that leaves a whole part.
fn in_units<'u>(mut value: f64, step: f64, units: &[&'u str]) -> (String, &'u str) {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    (
        format!("{value:.*}", if unit == 0 && value.fract() == 0.0 { 0 } else { decimals }),
        units[unit],
    )
}

fn spaced((number, unit): (String, &str)) -> String {
    format!("{number} {unit}")
}

pub fn duration(nanoseconds: u64) -> String {
    spaced(in_units(nanoseconds as f64, 1000.0, &["ns", "us", "ms", "s"]))
}

/// In the local time zone. `format` is that of `strftime`.
pub fn time_of_day(since_1970: u64, format: &str) -> String {
    let time = jiff::Timestamp::from_nanosecond(since_1970.into()).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}

pub fn bytes(bytes: u64) -> String {
    spaced(in_units(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]))
}

/// 53.4k
pub fn with_prefix(value: f64) -> String {
    let (number, prefix) = in_units(value, 1000.0, &["", "k", "M", "G", "T"]);
    number + prefix
}

/// 53.4 or 53,412: for a figure that already has a unit, which a prefix would have to multiply.
pub fn without_prefix(value: f64) -> String {
    if value < 999.5 { with_prefix(value) } else { grouped(value.round() as u64) }
}

/// A share that is neither none nor all never reads as if it were.
pub fn percent(share: f64) -> String {
    match share {
        _ if share > 0.0 && share < 0.05 => "<0.1%".into(),
        99.95..100.0 => ">99.9%".into(),
        _ => format!("{share:.1}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short_and_never_round_into_the_wrong_unit() {
        assert_eq!([grouped(0), grouped(999), grouped(1_234_567)], ["0", "999", "1,234,567"]);
        assert_eq!(grouped_with_hundredths(1234.567), "1,234.57");
        assert_eq!(
            [duration(0), duration(999_999), duration(12_345_678_901)],
            ["0 ns", "1.00 ms", "12.3 s"]
        );
        assert_eq!(
            [1.234, 787.2, 999.6, 1070.4].map(without_prefix),
            ["1.23", "787", "1,000", "1,070"]
        );
        assert_eq!([bytes(512), bytes(1536), bytes(200 << 20)], ["512 B", "1.50 KiB", "200 MiB"]);
        assert_eq!(
            [percent(0.0), percent(0.01), percent(99.99), percent(100.0)],
            ["0.0%", "<0.1%", ">99.9%", "100.0%"]
        );
    }
}
