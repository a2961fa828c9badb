//! Says which budgets held, and which broke.

use std::io::{self, Write};

use crate::counts::{BYTES, NANOSECONDS};
use crate::measure::stat::budget::{Check, Relation};
use crate::view::number;
use crate::view::terminal::Terminal;
use crate::view::tint::Tint;

const KIB: f64 = 1024.0;

/// What cannot be judged has no verdict.
pub fn write_verdicts<'c>(
    out: &mut dyn Write,
    checks: impl IntoIterator<Item = &'c Check>,
    terminal: Terminal,
) -> io::Result<()> {
    for check in checks {
        let Some((value, holds)) = check.value.zip(check.holds()) else { continue };
        let label = match (holds, check.baseline) {
            (true, _) => "ok: ",
            (false, None) => "budget broken: ",
            (false, Some(_)) => "regression: ",
        };
        let tint = if holds { Tint::Good } else { Tint::Bad };
        writeln!(out, "{}", terminal.message(tint, label, &sentence(check, value)))?;
    }
    Ok(())
}

fn sentence(check: &Check, value: f64) -> String {
    // With as many decimals as it takes for the figure not to read as its limit.
    let differs =
        |&decimals: &usize| amount(check, value, decimals) != amount(check, check.limit, decimals);
    let decimals = (3..=9).find(differs).unwrap_or(3);
    let amount = |value| amount(check, value, decimals);
    let name = match &*check.unit {
        BYTES => format!("{} of the largest process", check.name),
        _ => check.name.clone(),
    };
    let found = match (check.may_be_more, check.may_be_less) {
        (true, _) => format!("at least {}", amount(value)),
        (_, true) => format!("at most {}", amount(value)),
        _ => amount(value),
    };
    match check.baseline {
        Some(0.0) => format!("{name} is {found}, and was 0"),
        Some(earlier) => format!(
            "{name} is {found}, {:+.2}% from {}, where {:+.2}% is allowed",
            100.0 * (value / earlier - 1.0),
            amount(earlier),
            100.0 * (check.limit / earlier - 1.0)
        ),
        None => {
            let bound = match check.relation {
                Relation::AtMost => "at most",
                Relation::Below => "below",
                Relation::AtLeast => "at least",
                Relation::Above => "above",
            };
            format!("{name} is {found}, and must be {bound} {}", amount(check.limit))
        }
    }
}

/// In the unit in which a limit of that size is typed, and without trailing zeros.
fn amount(check: &Check, value: f64, decimals: usize) -> String {
    let units: &[(f64, &str)] = match &*check.unit {
        NANOSECONDS => &[(1.0, " ns"), (1e3, " us"), (1e6, " ms"), (1e9, " s")],
        BYTES => &[(1.0, " B"), (KIB, " KiB"), (KIB * KIB, " MiB"), (KIB * KIB * KIB, " GiB")],
        _ if check.is_share => &[(0.01, "%")],
        "" => &[(1.0, "")],
        other => &[(1.0, &format!(" {other}"))],
    };
    let (size, unit) = units.iter().rfind(|(size, _)| value >= *size).unwrap_or(&units[0]);
    let digits = format!("{:.decimals$}", value / size);
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let whole = whole.parse().map_or(whole.into(), number::grouped);
    format!("{whole}{}{unit}", fraction.trim_end_matches('0').trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_reads_as_it_was_typed_and_never_as_the_figure_that_broke_it() {
        for (name, unit, value, limit, found, bound) in [
            ("wall-time", NANOSECONDS, 18.25e6, 1e9, "18.25 ms", "1 s"),
            ("wall-time", NANOSECONDS, 1.00004e9, 1e9, "1.00004 s", "1 s"),
            ("peak-rss", BYTES, 1536.0 * KIB, 64.0 * KIB * KIB, "1.5 MiB", "64 MiB"),
            ("branch-miss-rate", "", 0.031_234_5, 0.02, "3.123%", "2%"),
            ("ipc", "", 0.0, 1.5, "0", "1.5"),
            ("instructions", "", 1_200_000_001.0, 1.2e9, "1,200,000,001", "1,200,000,000"),
        ] {
            let (value, relation) = (Some(value), Relation::Below);
            let check = Check {
                is_share: name.ends_with("rate"),
                name: name.into(),
                unit: unit.into(),
                value,
                may_be_more: false,
                may_be_less: false,
                is_estimate: false,
                relation,
                limit,
                baseline: None,
                growth: None,
            };
            let (said, end) = (sentence(&check, value.unwrap()), format!("must be below {bound}"));
            assert!(said.starts_with(name) && said.ends_with(&format!(" is {found}, and {end}")));
        }
    }
}
