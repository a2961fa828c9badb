//! `perfmon completions`

use anyhow::Result;

use super::output::Output;
use crate::cli::Shell;

pub fn run(shell: Shell) -> Result<()> {
    let script = match shell {
        Shell::Bash => include_str!("../../completions/perfmon.bash"),
        Shell::Zsh => include_str!("../../completions/_perfmon"),
        Shell::Fish => include_str!("../../completions/perfmon.fish"),
    };
    Output::stdout()?.write(|out, _| out.write_all(script.as_bytes()))
}
