//! The `perfmon` command.

fn main() -> std::process::ExitCode {
    perfmon::run_command_line()
}
