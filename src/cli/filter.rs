//! The arguments that narrow a profile, which every command that reads one takes.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::perf_defaults;
use super::search::SearchArgs;
use super::values::{Cpus, Ids, cpu_list, recorded_ids};
use crate::profile::build::{Grain, LoadOptions};
use crate::profile::{
    CONTAINER_ID_DIGITS, Filter, Label, OwnCode, Pattern, TimeOfDay, TimeRange, Value,
};
use crate::quantity;
use crate::usage::bad_usage;

const FILTERS: &str = "Filters";

#[derive(Debug, Args)]
pub struct InputArgs {
    /// The recording, a folder of them, or - for standard input; repeat it to merge several [default: perfmon.data, or else perf.data]
    #[arg(short, long, value_name = "RECORDING", value_hint = ValueHint::FilePath, display_order = 0)]
    pub input: Vec<PathBuf>,
}

// What applies to a live profile as well as to a recording.
#[derive(Debug, Args)]
pub struct CodeArgs {
    /// Charge inlined functions to the function they were inlined into
    #[arg(long, overrides_with = "inline")]
    no_inline: bool,

    /// Show inlined functions as separate rows (the default)
    #[arg(long, hide = true)]
    inline: bool,

    /// Charge the cost of libraries and runtimes to the program's function that called them
    ///
    /// Libraries are the kernel, the interpreter, the language's standard library, and installed
    /// shared libraries and packages. With a REGEX, the program's own code is instead whatever
    /// matches it by function name, source file or binary path, as in --own-code=com.acme.
    #[arg(long, value_name = "REGEX", value_parser = pattern, require_equals = true)]
    own_code: Option<Option<Pattern>>,

    /// Print every note, and not only the three that affect most of the profile
    #[arg(short, long, overrides_with = "verbose", hide_short_help = true)]
    pub verbose: bool,

    /// Also show the interpreter's native frames in Python, Java and JavaScript stacks
    #[arg(long, hide_short_help = true)]
    interpreter_frames: bool,

    /// Keep only threads with these names, separated by commas
    #[arg(long, visible_alias = "comm", value_name = "NAMES", value_delimiter = ',', value_parser = trimmed, help_heading = FILTERS)]
    comms: Vec<String>,

    /// Keep only samples taken in these binaries, as the report names them
    #[arg(long, visible_alias = "dso", value_name = "NAMES", value_delimiter = ',', value_parser = file_name, help_heading = FILTERS)]
    dsos: Vec<String>,

    /// Keep only stacks with a function that matches, or has this name
    #[arg(long, value_name = "REGEX", value_parser = pattern, help_heading = FILTERS)]
    focus: Option<Pattern>,

    /// Drop stacks with a function that matches
    #[arg(long, value_name = "REGEX", value_parser = pattern, help_heading = FILTERS)]
    ignore: Option<Pattern>,

    /// Remove matching functions from stacks, charging their cost to their callers
    #[arg(long, value_name = "REGEX", value_parser = pattern, help_heading = FILTERS)]
    hide: Option<Pattern>,

    /// Keep only off-CPU time whose cause matches, as in '^lock'
    #[arg(long, value_name = "REGEX", value_parser = pattern, help_heading = FILTERS, hide_short_help = true)]
    wait: Option<Pattern>,
}

impl CodeArgs {
    pub fn shows_inlined(&self) -> bool {
        !self.no_inline
    }

    pub fn filter(&self) -> Filter {
        Filter {
            labels: vec![(
                Label::Comm,
                self.comms.iter().map(|it| Value::Text(it.as_str().into())).collect(),
            )],
            binaries: self.dsos.clone(),
            focus: self.focus.clone(),
            ignore: self.ignore.clone(),
            hide: self.hide.clone(),
            wait: self.wait.clone(),
            own_code: self
                .own_code
                .clone()
                .map(|it| it.map_or(OwnCode::NotLibraries, OwnCode::Matching)),
            keeps_interpreter_frames: self.interpreter_frames,
            ..Filter::default()
        }
    }
}

// In `top` these two letters mean other things.
#[derive(Debug, Args)]
#[command(mut_arg("comms", |arg| arg.short('c')), mut_arg("dsos", |arg| arg.short('d')))]
#[command(args = perf_defaults::flags(perf_defaults::READING))]
pub struct ProfileArgs {
    #[command(flatten)]
    pub code: CodeArgs,

    /// Keep only this event
    #[arg(short, long, value_name = "EVENT", help_heading = FILTERS)]
    pub event: Option<String>,

    /// Keep only these processes
    #[arg(long, value_name = "PIDS", value_parser = recorded_ids, help_heading = FILTERS, hide_short_help = true)]
    pid: Vec<Ids>,

    /// Keep only processes with these names, with all their threads
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = trimmed, help_heading = FILTERS, hide_short_help = true)]
    process: Vec<String>,

    /// Keep only these containers, by id, or by name for LXC and systemd-nspawn
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = container, help_heading = FILTERS, hide_short_help = true)]
    container: Vec<String>,

    /// Keep only these cgroups and those beneath them, as in system.slice/nginx.service
    #[arg(long, value_name = "PATHS", value_delimiter = ',', value_parser = cgroup, help_heading = FILTERS, hide_short_help = true)]
    cgroup: Vec<String>,

    /// Keep only these threads
    #[arg(long, value_name = "TIDS", value_parser = recorded_ids, help_heading = FILTERS, hide_short_help = true)]
    tid: Vec<Ids>,

    /// Keep only samples taken on these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "CPUS", value_parser = cpu_list, help_heading = FILTERS, hide_short_help = true)]
    cpu: Vec<Cpus>,

    /// Keep only this part of the run, as in 1.5s..3s or 14:02..14:05; an end may be left out
    ///
    /// Times with a unit count from the first sample, or for a folder from the start of its oldest
    /// file. Plain numbers, as in 5012.1,5013.6, are timestamps in seconds, as `perfmon script`
    /// prints them. A time of day is in local time and means its latest occurrence in the
    /// recording, unless it has a date, as in '2030-01-31 14:02..14:05'.
    #[arg(long, value_name = "FROM..TO", value_parser = time_range, help_heading = FILTERS)]
    time: Option<TimeRange>,

    #[command(flatten)]
    search: SearchArgs,

    /// Look for binaries under DIR, as if it were the profiled machine's root
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Symbols and stacks", hide_short_help = true)]
    symfs: Option<PathBuf>,
}

impl ProfileArgs {
    pub fn load_options(&self, grain: Grain) -> anyhow::Result<LoadOptions> {
        fn numbers<N: Copy + Into<i64>>(lists: &[Vec<N>]) -> Vec<Value> {
            lists.iter().flatten().map(|&number| Value::Number(number.into())).collect()
        }
        let mut filter = Filter { time: self.time.clone(), ..self.code.filter() };
        let texts = |all: &[String]| all.iter().cloned().map(Value::from).collect();
        filter.labels.extend([
            (Label::Process, texts(&self.process)),
            (Label::Container, texts(&self.container)),
            (Label::Cgroup, texts(&self.cgroup)),
            (Label::Pid, numbers(&self.pid)),
            (Label::Tid, numbers(&self.tid)),
            (Label::Cpu, numbers(&self.cpu)),
        ]);
        let layout = |root: &PathBuf| {
            [",flat", ",hierarchy"].iter().any(|end| root.to_string_lossy().ends_with(end))
        };
        if self.symfs.as_ref().is_some_and(layout) {
            bad_usage!(
                "--symfs takes no layout; name the root alone, or a flat folder of debug files with --debug-dir"
            );
        }
        let search = self.search.search(self.symfs.clone())?;
        Ok(LoadOptions {
            search,
            keeps_inferred_frames: !self.search.no_stack_completion,
            filter,
            grain,
            ..LoadOptions::default()
        })
    }
}

fn pattern(text: &str) -> Result<Pattern, String> {
    Ok(Pattern::new(text))
}

fn trimmed(text: &str) -> Result<String, String> {
    match text.trim().strip_prefix("file://") {
        Some(path) => {
            Err(format!("only perf reads names from a file; write \"$(paste -sd, {path})\""))
        }
        None => Ok(text.trim().to_owned()),
    }
}

/// A path stands for its file's name, but `folder/name` is how a report tells namesakes apart.
fn file_name(text: &str) -> Result<String, String> {
    let is_path = ["/", "./", "../"].iter().any(|start| text.trim().starts_with(start));
    trimmed(text.rsplit('/').next().filter(|_| is_path).unwrap_or(text))
}

fn container(text: &str) -> Result<String, String> {
    // Kubernetes shows it as containerd://ID.
    let id = text.trim().rsplit('/').next().unwrap_or_default();
    match id.len() >= CONTAINER_ID_DIGITS && id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        true => Ok(id[..CONTAINER_ID_DIGITS].to_lowercase()),
        false => Ok(id.into()),
    }
}

fn cgroup(text: &str) -> Result<String, String> {
    Ok(format!("/{}", text.trim().trim_start_matches("/sys/fs/cgroup/").trim_start_matches('/')))
}

fn time_of_day(text: &str) -> Result<TimeOfDay, String> {
    let (date, time) = text
        .rsplit_once([' ', 'T', 't'])
        .map_or((None, text), |(date, time)| (Some(date.trim()), time));
    let padding = if time.find(':') == Some(1) { "0" } else { "" };
    let time = Some(time).filter(|it| it.contains(':') && !it.contains(['+', '-', 'Z', 'z']));
    let time = time.and_then(|time| format!("{padding}{time}").parse().ok());
    let date = date.map(str::parse).transpose().ok();
    time.zip(date).map(|(time, date)| TimeOfDay { date, time }).ok_or_else(|| {
        format!("'{text}' is not a local time of day such as 14:02, 14:02:30 or 2030-01-31 14:02")
    })
}

pub(super) fn time_range(text: &str) -> Result<TimeRange, String> {
    if text.contains('%') || text.matches(',').count() > 1 {
        return Err("only perf takes percentages or several ranges; give one range of times, as in 1.5s..3s".into());
    }
    let ends = text
        .split_once("..")
        .or(text.split_once(','))
        .ok_or("give both ends, as in 1.5s..3s, 2s.. or ..500ms")?;
    let ends = [ends.0.trim(), ends.1.trim()];
    if text.contains(':') {
        let [from, to] = ends.map(|end| (!end.is_empty()).then(|| time_of_day(end)).transpose());
        return Ok(TimeRange::OfDay([from?, to?]));
    }
    let has_unit = |end: &&str| end.ends_with(char::is_alphabetic);
    let is_relative = ends.iter().any(has_unit);
    if is_relative && ends.iter().any(|end| !has_unit(end) && !matches!(*end, "" | "0")) {
        return Err("give both ends a unit, to count from the first sample, or neither, for the recording's clock".into());
    }
    let nanoseconds = |end: &str, otherwise: u64| match end {
        "" => Ok(otherwise),
        "0" => Ok(0),
        _ => quantity::duration(end, "s").map(|time| time.as_nanos() as u64),
    };
    let end = match nanoseconds(ends[1], u64::MAX)? {
        end if is_relative => end,
        // As in perf, 0 leaves the end open, and any other end is part of the range.
        0 => u64::MAX,
        end => end.saturating_add(1),
    };
    match nanoseconds(ends[0], 0)?..end {
        range if range.is_empty() => Err("the range ends before it starts".into()),
        range if is_relative => Ok(TimeRange::SinceFirstSample(range)),
        range => Ok(TimeRange::OnRecordingClock(range)),
    }
}
