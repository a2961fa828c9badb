//! Where the samples go, and when one piece of a recording gives way to the next.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::backlog::Backlog;
use super::introductions::Introductions;
use super::piece::{Contents, Piece};
use crate::address_space::Place;
use crate::output_file::{Destination, pieces};
use crate::perf_data::Clocks;
use crate::perf_data::writer::{Description, Target, Writer};

/// Beside a request, which always does, what ends a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    OnRequest,
    Every(Duration),
    AtSize(u64),
}

#[derive(Clone)]
pub struct Files {
    pub path: PathBuf,
    pub switch: Option<Switch>,
    pub most_pieces: Option<usize>,
    /// With `--overwrite`: how much of the time before its end a piece has.
    pub keep: Option<Duration>,
}

/// What becomes of a piece once it has its names.
pub enum Delivery {
    InPlace,
    /// It takes this name, beside the recording.
    Publish(Files, OsString),
    /// It is in memory, and goes to the caller.
    HandOver(File),
}

enum Kind {
    Whole,
    Switched(Files),
    /// With the file that the next request fills.
    Overwritten(Files, Backlog, Box<Writer>),
    HandedOver(Duration, File),
}

pub struct Output {
    kind: Kind,
    pub piece: Piece,
    description: Arc<Description>,
    /// When the last piece ended, on the monotonic clock.
    switched: u64,
    was_cut: bool,
}

pub struct Ended {
    pub writer: Writer,
    pub contents: Contents,
    pub delivery: Delivery,
}

fn in_memory() -> io::Result<(Target, File)> {
    let file = File::from(memfd_create("recording", MFdFlags::MFD_CLOEXEC)?);
    Ok((Target::File(file.try_clone()?), file))
}

impl Output {
    fn new(
        kind: Kind,
        target: Target,
        description: &Arc<Description>,
        now: Clocks,
    ) -> io::Result<Self> {
        let introductions = (!matches!(kind, Kind::Whole)).then(Introductions::default);
        let piece = Piece::new(Writer::new(target, description, now)?, now, introductions);
        Ok(Self {
            kind,
            piece,
            description: description.clone(),
            switched: now.monotonic,
            was_cut: false,
        })
    }

    pub fn whole(target: Target, description: &Arc<Description>, now: Clocks) -> io::Result<Self> {
        Self::new(Kind::Whole, target, description, now)
    }

    /// `first` is open at the path of `files`.
    pub fn to_files(
        files: &Files,
        first: File,
        description: &Arc<Description>,
        now: Clocks,
    ) -> io::Result<Self> {
        let first = Target::File(first);
        let (kind, target) = match (files.keep, files.switch) {
            (Some(keep), _) => {
                let writer = Writer::new(first, description, now)?.into();
                (
                    Kind::Overwritten(files.clone(), Backlog::new(keep), writer),
                    Target::Memory(Vec::new()),
                )
            }
            (None, Some(_)) => (Kind::Switched(files.clone()), first),
            (None, None) => (Kind::Whole, first),
        };
        Self::new(kind, target, description, now)
    }

    pub fn handed_over(
        every: Duration,
        description: &Arc<Description>,
        now: Clocks,
    ) -> io::Result<Self> {
        let (target, file) = in_memory()?;
        Self::new(Kind::HandedOver(every, file), target, description, now)
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.kind, Kind::Whole)
    }

    /// Whether the piece in hand goes back to the start of the run.
    pub fn has_all(&self) -> bool {
        !self.was_cut
    }

    /// Whether the user gets what is written to it.
    pub fn is_stored(&self) -> bool {
        !matches!(self.kind, Kind::HandedOver(..))
    }

    pub fn backlog(&self) -> Option<&Backlog> {
        if let Kind::Overwritten(_, backlog, _) = &self.kind { Some(backlog) } else { None }
    }

    pub fn awaiting_names(&self) -> impl Iterator<Item = &Place> {
        self.piece
            .contents
            .sampled
            .iter()
            .chain(self.backlog().into_iter().flat_map(Backlog::places))
    }

    /// What [`Self::cut`] has to do, if anything.
    pub fn due(&self, now: u64, is_requested: bool) -> Option<Cut> {
        let since = |time| Duration::from_nanos(now.saturating_sub(time));
        let (since_switch, age) =
            (since(self.switched), since(self.piece.contents.began.monotonic));
        let switches = |files: &Files| match files.switch {
            _ if is_requested => true,
            Some(Switch::Every(time)) => since_switch >= time,
            Some(Switch::AtSize(size)) => self.piece.writer.bytes_written() >= size,
            Some(Switch::OnRequest) | None => false,
        };
        match &self.kind {
            Kind::Switched(files) | Kind::Overwritten(files, ..) if switches(files) => {
                Some(Cut::Piece)
            }
            Kind::Overwritten(_, backlog, _) => {
                backlog.is_due(&self.piece, age).then_some(Cut::Stretch)
            }
            &Kind::HandedOver(every, _) => (since_switch >= every).then_some(Cut::Piece),
            Kind::Whole | Kind::Switched(_) => None,
        }
    }

    pub fn cut(&mut self, cut: Cut, now: Clocks) -> Result<Option<Ended>> {
        self.piece.writer.flush()?;
        self.was_cut = true;
        if cut == Cut::Piece {
            self.switched = now.monotonic;
        }
        let description = &self.description;
        let mut renew = |target| -> io::Result<Piece> {
            let mut writer = Writer::new(target, description, now)?;
            let introductions = self.piece.introductions.as_ref().map(|it| it.succeed(&mut writer));
            let next = Piece::new(writer, now, introductions.transpose()?);
            Ok(std::mem::replace(&mut self.piece, next))
        };
        let switch_file = |files: &Files| -> Result<_> {
            let name = pieces::set_aside(&files.path)?;
            let (destination, file) = Destination::create(&files.path)?;
            destination.commit()?;
            Ok((Target::File(file), Delivery::Publish(files.clone(), name)))
        };
        let (target, delivery) = match &mut self.kind {
            Kind::Whole => return Ok(None),
            Kind::Switched(files) => switch_file(files)?,
            Kind::HandedOver(_, file) => {
                let (target, next) = in_memory()?;
                (target, Delivery::HandOver(std::mem::replace(file, next)))
            }
            Kind::Overwritten(files, backlog, writer) => {
                backlog.push(renew(Target::Memory(Vec::new()))?, now.monotonic)?;
                if cut == Cut::Stretch {
                    return Ok(None);
                }
                let contents = backlog.drain_into(writer)?;
                let (target, delivery) = switch_file(files)?;
                let writer =
                    std::mem::replace(&mut **writer, Writer::new(target, description, now)?);
                return Ok(Some(Ended { writer, contents, delivery }));
            }
        };
        let Piece { writer, contents, .. } = renew(target)?;
        Ok(Some(Ended { writer, contents, delivery }))
    }

    pub fn end(self, now: Clocks) -> io::Result<Ended> {
        let (mut backlog, mut writer, files) = match self.kind {
            Kind::Overwritten(files, backlog, writer) => (backlog, writer, files),
            kind => {
                let delivery = match kind {
                    Kind::Switched(files) => last_delivery(files)?,
                    Kind::HandedOver(_, file) => Delivery::HandOver(file),
                    _ => Delivery::InPlace,
                };
                return Ok(Ended {
                    writer: self.piece.writer,
                    contents: self.piece.contents,
                    delivery,
                });
            }
        };
        backlog.push(self.piece, now.monotonic)?;
        let contents = backlog.drain_into(&mut writer)?;
        Ok(Ended { writer: *writer, contents, delivery: last_delivery(files)? })
    }
}

/// As in perf, the last piece of `--switch-output` is named like the others.
fn last_delivery(files: Files) -> io::Result<Delivery> {
    match files.switch {
        Some(_) => pieces::set_aside(&files.path).map(|name| Delivery::Publish(files, name)),
        None => Ok(Delivery::InPlace),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    Piece,
    /// Of a backlog.
    Stretch,
}
