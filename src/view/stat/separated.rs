//! Counts in the columns of `perf stat -x`.

use std::io::{self, Write};

use super::{Measurement, Row, parts};
use crate::counts::{NANOSECONDS, Reading};
use crate::metric::Figure;
use crate::metric::derived::{Derived, Form};
use crate::view::text::spreadsheet_cell;

/// As in perf, the time of an interval and then the thread or the CPUs come before the other fields.
pub fn write_separated(
    out: &mut dyn Write,
    measurement: &Measurement,
    separator: &str,
) -> io::Result<()> {
    let time = measurement.interval.map(|interval| format!("{:.9}", interval.end.as_secs_f64()));
    let mut write = |lines: Vec<Vec<String>>, part: Vec<String>| {
        let quoted = |field: String| match field.contains(separator) || field.contains('"') {
            true => format!("\"{}\"", field.replace('"', "\"\"")),
            false => field,
        };
        lines.into_iter().try_for_each(|own| {
            let all: Vec<_> = time.iter().chain(&part).cloned().chain(own).map(quoted).collect();
            writeln!(out, "{}", all.join(separator))
        })
    };
    match measurement.of_parts(lines) {
        none if none.is_empty() => write(lines(measurement), Vec::new()),
        parts => parts.into_iter().try_for_each(|(part, lines)| {
            let cpus = parts::cpu_count(part).map(|count| count.to_string());
            write(lines, [spreadsheet_cell(&parts::name(part))].into_iter().chain(cpus).collect())
        }),
    }
}

fn lines(measurement: &Measurement) -> Vec<Vec<String>> {
    let with_error = measurement.series.planned_runs > 1;
    let rows = measurement.rows().into_iter().filter(|_| measurement.request.shows_counts);
    let figures = measurement.figures().into_iter().map(|figure| {
        let mut all = vec![String::new(); 4 + usize::from(with_error)];
        all.push(match figure.is_estimate {
            true => format!("{:.2}", 100.0 * figure.coverage),
            false => String::new(),
        });
        all.extend(figure_fields(&figure));
        all
    });
    rows.map(|row| fields(row, with_error)).chain(figures).collect()
}

/// The last two fields of a line that has no others, as in perf.
fn figure_fields(figure: &Figure) -> [String; 2] {
    match figure.definition.unit.is_share() {
        true => [
            figure.mean().map(|it| format!("{:.2}", 100.0 * it)),
            Some(format!("%  {}", figure.label())),
        ],
        false => [figure.mean().map(|it| format!("{it:.3}")), Some(figure.label())],
    }
    .map(Option::unwrap_or_default)
}

/// Value, unit, event, [standard error,] time on the counter, its percentage, metric, metric's unit.
fn fields(Row { count, value, spread, metric, .. }: Row, with_error: bool) -> Vec<String> {
    // perf gives its clocks in milliseconds, but duration_time and the like in nanoseconds.
    let is_clock = count.unit == NANOSECONDS && count.generic.is_some();
    let value = match value.zip(count.reading.ticks()) {
        None if matches!(count.reading, Reading::NotSupported(_)) => "<not supported>".into(),
        None => "<not counted>".into(),
        Some((value, _)) if is_clock => format!("{:.2}", value / 1e6),
        Some((_, ticks)) if count.scale == 1.0 => ticks.to_string(),
        Some((value, _)) => format!("{value:.2}"),
    };
    let error = spread.and_then(|spread| {
        Some(format!(
            "{:.2}%",
            100.0 * spread.standard_error()? / spread.mean.max(f64::MIN_POSITIVE)
        ))
    });
    let running = match count.reading {
        Reading::Ticks { running, .. } => running,
        Reading::NotSupported(_) => 0,
    };
    let (metric_value, metric_unit) = metric.map(metric_fields).unwrap_or_default();
    let unit = if is_clock { "msec".into() } else { spreadsheet_cell(&count.unit) };
    let coverage = format!("{:.2}", 100.0 * count.reading.coverage().unwrap_or(0.0));
    let mut all = vec![value, unit, spreadsheet_cell(&count.label)];
    all.extend(with_error.then(|| error.unwrap_or_default()));
    all.extend([running.to_string(), coverage, metric_value, metric_unit]);
    all
}

fn metric_fields(Derived { name, value, form, .. }: Derived) -> (String, String) {
    let (figure, own_unit) = match form {
        Form::Quotient(words) => (format!("{value:.3}"), words.to_owned()),
        Form::Share(whole) => (format!("{:.2}", 100.0 * value), format!("of all {whole}")),
        Form::PerCpuSecond => (format!("{value:.3}"), "/sec".into()),
    };
    (figure, perfs_unit(&name).map_or(own_unit, String::from))
}

/// Where it is not the one that follows from the metric's form.
fn perfs_unit(metric: &str) -> Option<&'static str> {
    Some(match metric {
        "cpus-used" => "CPUs utilized",
        "cache-miss-rate" => "of all cache refs",
        "stalled-cycles-frontend-share" => "frontend cycles idle",
        "stalled-cycles-backend-share" => "backend cycles idle",
        "L1-dcache-load-miss-rate" => "of all L1-dcache accesses",
        "L1-icache-load-miss-rate" => "of all L1-icache accesses",
        "LLC-load-miss-rate" => "of all LL-cache accesses",
        "dTLB-load-miss-rate" => "of all dTLB cache accesses",
        "iTLB-load-miss-rate" => "of all iTLB cache accesses",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::counts::Count;
    use crate::metric::derived;

    #[test]
    fn the_ratios_of_hardware_events_have_perfs_units() {
        let count = |name: &str, raw| Count {
            label: name.into(),
            generic: Some(name.into()),
            privilege: Default::default(),
            unit: String::new(),
            scale: 1.0,
            reading: Reading::exact(raw, Duration::from_secs(1)),
        };
        for (part, whole, expected) in [
            ("instructions", "cycles", "0.250,insn per cycle"),
            ("cycles", "task-clock", "0.250,GHz"),
            ("branch-misses", "branches", "25.00,of all branches"),
            ("cache-misses", "cache-references", "25.00,of all cache refs"),
            ("stalled-cycles-frontend", "cycles", "25.00,frontend cycles idle"),
            ("stalled-cycles-backend", "cycles", "25.00,backend cycles idle"),
            ("L1-dcache-load-misses", "L1-dcache-loads", "25.00,of all L1-dcache accesses"),
            ("L1-icache-load-misses", "L1-icache-loads", "25.00,of all L1-icache accesses"),
            ("LLC-load-misses", "LLC-loads", "25.00,of all LL-cache accesses"),
            ("dTLB-load-misses", "dTLB-loads", "25.00,of all dTLB cache accesses"),
            ("iTLB-load-misses", "iTLB-loads", "25.00,of all iTLB cache accesses"),
            ("LLC-store-misses", "LLC-stores", "25.00,of all LLC-stores"),
        ] {
            let all = [count(part, 1), count(whole, 4)];
            let metric = derived::for_count(&all[0], &all, Duration::from_secs(1)).unwrap();
            let (figure, unit) = metric_fields(metric);
            assert_eq!(format!("{figure},{unit}"), expected);
        }
    }
}
