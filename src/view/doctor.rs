//! What works on a machine and in a binary: as a checklist, or as JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::terminal::Terminal;
use super::text::{listed, paragraph, printable};
use super::tint::Tint;
use super::{SCHEMA, number, write_json};
use crate::binary::diagnostics::Examined;
use crate::finding::{Finding, Health};
use crate::measure::self_test::Trial;
use crate::perf_data::Host;

/// In less than this, the text goes under its name instead of beside it.
const WIDTH_FOR_COLUMNS: usize = 72;
const NAME_WIDTH: usize = 14;

pub struct Diagnosis {
    pub host: Host,
    pub machine: Vec<Finding>,
    pub binary: Option<Examined>,
    pub self_test: Option<SelfTest>,
}

pub struct SelfTest {
    pub backend: &'static str,
    pub cpu: Option<String>,
    /// What the CPU was taken for.
    pub cores: Vec<&'static str>,
    pub trials: Vec<Trial>,
}

impl SelfTest {
    fn findings(&self) -> Vec<Finding> {
        let cpu = self.cpu.as_deref().unwrap_or("unknown");
        let cores = match &*self.cores {
            [] => String::new(),
            cores => format!(", taken for {}", listed(cores)),
        };
        let counters = Finding::ok("counters", format!("{} on {cpu}{cores}", self.backend));
        let finding = |trial: &Trial| {
            let amount = |value: f64| match trial.is_share {
                true => number::percent(100.0 * value),
                false => number::grouped(value.round() as u64),
            };
            let (work, least, most) =
                (trial.work, amount(*trial.allowed.start()), amount(*trial.allowed.end()));
            let detail = match &trial.found {
                Err(why) => {
                    // The checks above have the remedies.
                    let why = why.root_cause().to_string();
                    let cause = why.split(';').next().and_then(|clause| clause.rsplit(": ").next());
                    return Finding::not_applicable(
                        trial.name,
                        format!("not tested: {}", cause.unwrap_or(&why)),
                    );
                }
                Ok(None) => {
                    format!(
                        "the top-down metrics for {work} contradict each other, or were not counted"
                    )
                }
                Ok(Some(found)) => {
                    format!("{} for {work}, which should give {least} to {most}", amount(*found))
                }
            };
            let status = if trial.is_wrong() { Health::Wrong } else { Health::Ok };
            Finding { status, ..Finding::ok(trial.name, detail) }
        };
        [counters].into_iter().chain(self.trials.iter().map(finding)).collect()
    }
}

pub fn write_text(
    out: &mut dyn Write,
    diagnosis: &Diagnosis,
    terminal: Terminal,
) -> io::Result<()> {
    let Host { os_release, arch, cpus, .. } = &diagnosis.host;
    let cpus = number::counted((*cpus).into(), "CPU");
    let title = format!("This machine: kernel {os_release}, {arch}, {cpus}");
    write_section(out, &title, &diagnosis.machine, terminal)?;
    if let Some(Examined { path, findings }) = &diagnosis.binary {
        writeln!(out)?;
        write_section(out, &path.to_string_lossy(), findings, terminal)?;
    }
    if let Some(test) = &diagnosis.self_test {
        writeln!(out)?;
        write_section(out, "Self-test", &test.findings(), terminal)?;
    }
    Ok(())
}

/// Not a table, whose wrapping would break the commands that are there to be copied.
fn write_section(
    out: &mut dyn Write,
    title: &str,
    findings: &[Finding],
    terminal: Terminal,
) -> io::Result<()> {
    writeln!(out, "{}\n", terminal.paint(Tint::Strong, &printable(title)))?;
    let width = findings.iter().map(|finding| finding.name.len()).fold(NAME_WIDTH, usize::max);
    for Finding { name, status, detail, remedy } in findings {
        let (status, tint) = match status {
            Health::Ok => ("ok", Tint::Good),
            Health::Limited => ("limited", Tint::Caution),
            Health::Missing => ("missing", Tint::Bad),
            Health::Wrong => ("wrong", Tint::Bad),
            Health::NotApplicable => ("-", Tint::Faint),
        };
        let mut label = format!("{status:<7}  {name:<width$}  ");
        if terminal.width < WIDTH_FOR_COLUMNS {
            writeln!(out, "{}", terminal.paint(tint, label.trim_end()))?;
            label = "  ".into();
        }
        writeln!(out, "{}", terminal.message(tint, &label, detail))?;
        if let Some(remedy) = remedy {
            let label = format!("{:1$}remedy: ", "", label.len());
            writeln!(out, "{}", paragraph(&label, remedy, terminal.prose_width))?;
        }
    }
    Ok(())
}

pub fn write_document(out: &mut dyn Write, diagnosis: &Diagnosis) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'d> {
        schema: u32,
        kernel: &'d str,
        arch: &'d str,
        cpus: u32,
        binary: Option<String>,
        checks: Vec<&'d Finding>,
        #[serde(skip_serializing_if = "Option::is_none")]
        self_test: Option<Vec<Finding>>,
    }
    let Diagnosis { host, machine, binary, self_test } = diagnosis;
    let document = Document {
        schema: SCHEMA,
        kernel: &host.os_release,
        arch: &host.arch,
        cpus: host.cpus,
        binary: binary.as_ref().map(|binary| binary.path.to_string_lossy().into_owned()),
        checks: machine.iter().chain(binary.iter().flat_map(|binary| &binary.findings)).collect(),
        self_test: self_test.as_ref().map(SelfTest::findings),
    };
    write_json(out, &document)
}
