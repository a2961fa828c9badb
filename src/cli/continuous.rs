//! The arguments of `record` for continuous profiling.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

use crate::measure::record::Switch;
use crate::quantity;

const HEADING: &str = "Continuous profiling";
/// A piece is to be worth the naming of its functions.
const SHORTEST_PIECE: Duration = Duration::from_millis(100);

#[derive(Debug, Args)]
pub struct ContinuousArgs {
    /// Rotate the output file after a time (1min), at a size (100M), or only on SIGUSR2 (signal)
    ///
    /// Each rotated file, or piece, is a complete recording named FILE.TIMESTAMP. SIGUSR2, or
    /// `snapshot` on the --control FIFO, starts a new one at any time. `perfmon report -i DIR`
    /// reads them together.
    #[arg(long, value_name = "WHEN", num_args = 0..=1, default_missing_value = "signal", value_parser = switch, conflicts_with = "repeat", group = "pieces", help_heading = HEADING, hide_short_help = true)]
    pub switch_output: Option<Switch>,

    /// Keep only the newest N rotated files, counting those from earlier runs
    #[arg(long, value_name = "N", value_parser = file_count, requires = "pieces", help_heading = HEADING, hide_short_help = true)]
    pub switch_max_files: Option<usize>,

    /// Stop when this much has been written, as in 500M
    #[arg(long, value_name = "SIZE", value_parser = size, conflicts_with_all = ["overwrite", "push", "repeat"], help_heading = HEADING, hide_short_help = true)]
    pub max_size: Option<u64>,

    /// Flight recorder: keep the last 30 seconds in memory, and write them on SIGUSR2 and at exit
    #[arg(long, conflicts_with = "repeat", group = "pieces", help_heading = HEADING, hide_short_help = true)]
    pub overwrite: bool,

    /// With --overwrite, how much time to keep [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = time, requires = "overwrite", help_heading = HEADING, hide_short_help = true)]
    pub keep: Option<Duration>,

    /// Send a profile every 10 seconds to the Pyroscope server at URL
    ///
    /// No file is written unless -o, --switch-output or --overwrite is given. Without -e, cpu-clock
    /// is sampled, by default 19 times a second. Put the credential, USER:PASSWORD or a token, in
    /// PERFMON_PUSH_AUTH or in the --push-auth file. PERFMON_PUSH_TENANT sets the tenant.
    #[arg(long, value_name = "URL", conflicts_with_all = ["repeat", "no_symbols"], value_hint = ValueHint::Url, help_heading = HEADING, hide_short_help = true)]
    pub push: Option<String>,

    /// Add a label to the pushed profiles, as in env=prod or service_name=shop; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label, requires = "push", help_heading = HEADING, hide_short_help = true)]
    pub label: Vec<(String, String)>,

    /// Read the server's credential from FILE
    #[arg(long, value_name = "FILE", requires = "push", value_hint = ValueHint::FilePath, help_heading = HEADING, hide_short_help = true)]
    pub push_auth: Option<PathBuf>,

    /// The time that each pushed profile covers [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = time, requires = "push", help_heading = HEADING, hide_short_help = true)]
    pub push_interval: Option<Duration>,

    /// Where to queue profiles until the server accepts them [default: ~/.local/state/perfmon]
    #[arg(long, value_name = "DIR", requires = "push", value_hint = ValueHint::DirPath, help_heading = HEADING, hide_short_help = true)]
    pub spool: Option<PathBuf>,

    /// Size limit of the spool, above which the oldest profiles are dropped [default: 64M]
    #[arg(long, value_name = "SIZE", value_parser = size, requires = "push", help_heading = HEADING, hide_short_help = true)]
    pub spool_size: Option<u64>,
}

/// As in perf, 1m is a minute and 1M a megabyte.
fn switch(text: &str) -> Result<Switch, String> {
    let text = text.trim();
    let unit = text.trim_start_matches(|letter: char| !letter.is_alphabetic());
    match &*unit.to_lowercase() {
        _ if text.eq_ignore_ascii_case("signal") => Ok(Switch::OnRequest),
        _ if !text.starts_with(|first: char| first.is_ascii_digit()) || unit.is_empty() => Err(
            "give a time (1min), a size (100M) or signal; if this is the command, put -- before it"
                .into(),
        ),
        "m" if unit == "M" => size(text).map(Switch::AtSize),
        "b" | "k" | "kb" | "kib" | "mb" | "mib" | "g" | "gb" | "gib" => {
            size(text).map(Switch::AtSize)
        }
        "d" => time(&text.to_lowercase().replace('d', "h")).map(|time| Switch::Every(24 * time)),
        _ => time(text).map(Switch::Every),
    }
}

fn time(text: &str) -> Result<Duration, String> {
    Some(quantity::duration(text, "s")?)
        .filter(|&time| time >= SHORTEST_PIECE)
        .ok_or("it must be at least 100ms".into())
}

fn size(text: &str) -> Result<u64, String> {
    Some(quantity::size_limit(text)?)
        .filter(|&size| size >= 4096)
        .ok_or("it must be at least 4K".into())
}

fn file_count(text: &str) -> Result<usize, String> {
    usize::try_from(quantity::count(text)?)
        .ok()
        .filter(|&count| count > 0)
        .ok_or("it must be at least 1".into())
}

/// The rules and the lengths are Pyroscope's.
fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("a label is KEY=VALUE, as in env=prod")?;
    let (key, value) = (key.trim(), value.trim());
    let is_name = key.starts_with(|first: char| first.is_ascii_alphabetic())
        && key.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    match key {
        _ if !is_name || key.len() > 1024 => {
            Err("a key must start with a letter, and contain only letters, digits and _".into())
        }
        _ if !(1..=2048).contains(&value.len()) => {
            Err("a value must be 1 to 2048 bytes long".into())
        }
        "process" | "container" | "cgroup" | "state" => {
            Err(format!("perfmon sets the {key} label itself; choose another key"))
        }
        _ => Ok((key.into(), value.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_m_is_a_minute_and_a_capital_a_megabyte() {
        let every = |seconds| Ok(Switch::Every(Duration::from_secs(seconds)));
        for (text, expected) in [
            ("1m", every(60)),
            ("1 Min", every(60)),
            ("2d", every(172_800)),
            ("1M", Ok(Switch::AtSize(1 << 20))),
            ("10k", Ok(Switch::AtSize(10 << 10))),
            ("Signal", Ok(Switch::OnRequest)),
        ] {
            assert_eq!(switch(text), expected);
        }
        assert!(["10", "./prog", "0s", "1x", ""].iter().all(|text| switch(text).is_err()));
    }
}
