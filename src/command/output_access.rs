//! Decides who may read a command's output: its owner alone, if it holds a command's arguments.

use super::output;
use crate::cli::{Command, Format};
use crate::output_file::Access;
use crate::profile::Label;
use crate::profile::breakdown::Key;

pub fn of(command: &Command) -> Access {
    let holds_arguments = match command {
        Command::Stat(args) => args.separator().is_none(),
        Command::Compare(_) | Command::Record(_) | Command::Top(_) | Command::Calls(_) => true,
        Command::Report(args) => match output::format(args.format(), args.output.as_deref()) {
            Ok(Some(Format::Csv | Format::Folded)) => {
                args.sort.contains(&Key::Label(Label::Arguments))
            }
            Ok(Some(Format::Svg | Format::Html | Format::Pprof | Format::Firefox)) => {
                args.show_arguments
            }
            Ok(Some(Format::Table | Format::Json) | None) | Err(_) => true,
        },
        Command::Script(args) => args.header,
        Command::Annotate(_)
        | Command::Diff(_)
        | Command::List(_)
        | Command::Doctor(_)
        | Command::Completions(_) => false,
    };
    if holds_arguments { Access::Private } else { Access::Usual }
}
