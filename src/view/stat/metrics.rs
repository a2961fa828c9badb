//! Metrics, and the advice of top-down analysis, in words.

use std::io::{self, Write};

use super::Measurement;
use crate::metric::{Advice, Figure, Gap, Unit};
use crate::view::number;
use crate::view::table::{self, Cell, Kind, column};
use crate::view::terminal::Terminal;
use crate::view::text::{listed, shell_words};
use crate::view::tint::Tint;

/// Of a share that is the whole.
const BAR_LENGTH: f64 = 20.0;

/// The value and its unit.
pub fn amount(figure: &Figure) -> (String, &'static str) {
    let mark = if figure.is_estimate { "~" } else { "" };
    match (figure.value.map(|summary| summary.mean), figure.definition.unit) {
        (Err(Gap::NotSupported(_)), _) => ("not supported".into(), ""),
        (Err(Gap::NotCounted), _) => ("not counted".into(), ""),
        (Err(Gap::NoEvents), _) => ("no events".into(), ""),
        (Err(Gap::CountedApart | Gap::Inconsistent), _) => ("unknown".into(), ""),
        (Ok(value), Unit::Topdown) => (format!("{mark}{:.1}%", 100.0 * value), ""),
        (Ok(value), Unit::Share) => (format!("{mark}{:.2}%", 100.0 * value), ""),
        (Ok(value), Unit::Words(words)) => {
            (format!("{mark}{}", number::grouped_with_hundredths(value)), words)
        }
    }
}

/// Without the kinds of core that were not used, unless none was.
pub fn used(figures: Vec<Figure>) -> Vec<Figure> {
    let has_used = figures.iter().any(|it| it.pmu.is_some() && !it.is_of_idle_cores);
    figures.into_iter().filter(|it| !(has_used && it.is_of_idle_cores)).collect()
}

pub fn write(out: &mut dyn Write, measurement: &Measurement, terminal: Terminal) -> io::Result<()> {
    let figures = used(measurement.figures());
    if figures.is_empty() {
        return Ok(());
    }
    let kinds = || figures.chunk_by(|one, other| one.pmu == other.pmu);
    let on_all: u64 = kinds().filter(|kind| kind[0].pmu.is_some()).map(|kind| kind[0].time).sum();
    let cells = |(index, figure): (usize, &Figure)| {
        let (value, unit) = amount(figure);
        let has_parent =
            figures.iter().any(|it| Some(it.definition.name) == figure.definition.parent);
        let name = format!("{}{}", figure.definition.name, figure.modifier);
        let deviation = figure.value.ok().and_then(|summary| summary.relative_deviation());
        let share =
            figure.mean().filter(|&share| share > 0.0 && figure.definition.unit == Unit::Topdown);
        let bar = share.map(|share| terminal.bar(BAR_LENGTH * share)).unwrap_or_default();
        let cores = figure.pmu.as_ref().filter(|_| index == 0).map(|pmu| {
            format!(
                "{pmu}, {} of the time",
                number::percent(100.0 * figure.time as f64 / on_all.max(1) as f64)
            )
        });
        vec![
            value.into(),
            unit.into(),
            Cell { before: if has_parent { "  " } else { "" }.into(), ..name.into() },
            deviation.map(|share| number::percent(100.0 * share)).unwrap_or_default().into(),
            Cell::tinted(bar, if has_parent { Tint::Faint } else { Tint::Plain }),
            cores.unwrap_or_default().into(),
        ]
    };
    let columns = [
        column("Value", Kind::Number),
        column("", Kind::Label),
        column("Metric", Kind::Label),
        column("Std dev", Kind::Number),
        column("", Kind::Label),
        column("Cores", Kind::Label),
    ];
    let rows: Vec<_> = kinds().flat_map(|kind| kind.iter().enumerate().map(cells)).collect();
    table::write(out, &columns, &rows, terminal)?;
    if let Some(advice) = Advice::of(&figures) {
        let sentence = sentence(&advice, measurement);
        writeln!(out, "\n{}", terminal.message(Tint::Strong, "largest: ", &sentence))?;
    }
    writeln!(out)
}

fn sentence(advice: &Advice, measurement: &Measurement) -> String {
    let part = advice.part.map(|part| format!(", most of it {}", part.definition.name));
    let next = advice.event_to_record().map(|event| {
        let request = measurement.request;
        let command =
            request.command.iter().filter(|_| request.subject.is_none()).map(String::as_str);
        let words: Vec<_> =
            ["perfmon", "record", "-e", &event].into_iter().chain(command).collect();
        format!(" `{}` shows where.", shell_words(&words))
    });
    let (name, meaning) = (advice.largest.label(), advice.meaning());
    format!("{name}{}. {meaning}.{}", part.unwrap_or_default(), next.unwrap_or_default())
}

pub fn notes(figures: &[Figure]) -> Vec<String> {
    let having = |gap| {
        let labels: Vec<_> =
            figures.iter().filter(|it| it.value == Err(gap)).map(Figure::label).collect();
        (!labels.is_empty()).then(|| listed(&labels))
    };
    let apart = having(Gap::CountedApart).map(|names| {
        format!("there is no value for {names}, whose events were not counted together; use --no-multiplex")
    });
    let inconsistent = figures.iter().any(|it| it.value == Err(Gap::Inconsistent)).then(|| {
        "some metrics are unknown because the counts contradict each other: the run was too short \
         for multiplexing, or a hypervisor hides some events; try --no-multiplex, and `perfmon \
         doctor --self-test`"
            .into()
    });
    apart.into_iter().chain(inconsistent).collect()
}
