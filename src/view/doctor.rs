//! What works on a machine and in a binary: as a checklist, or as JSON.

use std::io::{self, Write};

use serde::Serialize;

use super::terminal::Terminal;
use super::text::{paragraph, printable};
use super::tint::Tint;
use super::{SCHEMA, number, write_json};
use crate::binary::diagnostics::Examined;
use crate::finding::{Finding, Health};
use crate::perf_data::Host;

/// In less than this, the text goes under its name instead of beside it.
const WIDTH_FOR_COLUMNS: usize = 72;

pub struct Diagnosis {
    pub host: Host,
    pub machine: Vec<Finding>,
    pub binary: Option<Examined>,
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
    for Finding { name, status, detail, remedy } in findings {
        let (status, tint) = match status {
            Health::Ok => ("ok", Tint::Good),
            Health::Limited => ("limited", Tint::Caution),
            Health::Missing => ("missing", Tint::Bad),
            Health::NotApplicable => ("-", Tint::Faint),
        };
        let mut label = format!("{status:<7}  {name:<14}  ");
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
    }
    let Diagnosis { host, machine, binary } = diagnosis;
    let document = Document {
        schema: SCHEMA,
        kernel: &host.os_release,
        arch: &host.arch,
        cpus: host.cpus,
        binary: binary.as_ref().map(|binary| binary.path.to_string_lossy().into_owned()),
        checks: machine.iter().chain(binary.iter().flat_map(|binary| &binary.findings)).collect(),
    };
    write_json(out, &document)
}
