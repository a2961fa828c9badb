//! What the descriptors of the profiled processes stand for, now and a moment ago.

use std::collections::VecDeque;
use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::sockets;
use crate::host;
use crate::sample::{Pid, Stamp};

/// A descriptor that is in use is looked at this often.
const INTERVAL_NANOSECONDS: u64 = 3_000_000;
/// A wait this near to the time for which an object was seen is taken to have been for it,
const SLACK_NANOSECONDS: u64 = 2 * INTERVAL_NANOSECONDS;
/// but once the number has been used again, only if the object has lasted for so many looks. Fewer
/// could all have found it by chance, while it took turns with another.
const LEAST_LOOKS: u32 = 32;
/// Of each descriptor. Records are resolved before it can have been seen to change more often.
const OBJECTS_KEPT: usize = 32;
/// Beyond this many descriptors or sockets, all are forgotten and learnt again.
const MAX_KEPT: usize = 8192;
/// The kernel lists all the members of an `epoll` set, which may be thousands, for any read.
const LARGE_SET_NANOSECONDS: u64 = 1_000_000_000;
/// A set with more members is not searched for its one socket.
const MAX_POLLED: usize = 8;

struct Sighting {
    object: Option<String>,
    first: u64,
    last: u64,
    looks: u32,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    history: HashMap<(Pid, i32), VecDeque<Sighting>>,
    /// By the link that `/proc` has for each.
    sockets: HashMap<String, String>,
    /// When each of the large sets was last read.
    large_sets: HashMap<(Pid, i32), u64>,
}

#[derive(Default)]
pub struct Descriptors(Mutex<State>);

pub fn is_socket(object: &str) -> bool {
    ["tcp", "udp", "unix", "socket"].contains(&object.split(' ').next().unwrap_or_default())
}

impl Descriptors {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What it stands for now.
    pub fn observe(&self, thread: Stamp, descriptor: i32) -> Option<String> {
        let mut state = self.state();
        if state.history.len().max(state.sockets.len()) > MAX_KEPT {
            *state = State::default();
        }
        let (object, now) = (state.describe(thread, descriptor, true), host::monotonic_time());
        let history = state.history.entry((thread.pid, descriptor)).or_default();
        match history.back_mut().filter(|latest| latest.object == object) {
            Some(latest) => (latest.last, latest.looks) = (now, latest.looks.saturating_add(1)),
            None => history.push_back(Sighting {
                object: object.clone(),
                first: now,
                last: now,
                looks: 1,
            }),
        }
        history.drain(..history.len().saturating_sub(OBJECTS_KEPT));
        object
    }

    /// For a descriptor that was in use at the stamp's time.
    pub fn keep_track(&self, stamp: Stamp, descriptor: i32) {
        let latest =
            self.state().history.get(&(stamp.pid, descriptor)).and_then(|it| Some(it.back()?.last));
        if latest.is_none_or(|latest| latest + INTERVAL_NANOSECONDS < stamp.time) {
            self.observe(stamp, descriptor);
        }
    }

    /// `None` unless it is plain what it stood for at the stamp's time.
    pub fn as_of(&self, Stamp { pid, time, .. }: Stamp, descriptor: i32) -> Option<String> {
        let state = self.state();
        let history = state.history.get(&(pid, descriptor))?;
        let within = |slack: u64| {
            let is_near = move |it: &&Sighting| {
                (it.first.saturating_sub(slack)..=it.last + slack).contains(&time)
            };
            history.iter().filter(|it| it.object.is_some()).filter(is_near)
        };
        let mut near = within(SLACK_NANOSECONDS);
        let only = near.next().filter(|_| near.next().is_none());
        let sighting = within(0).next().or(only)?;
        let is_only_object =
            history.iter().all(|it| it.object.is_none() || it.object == sighting.object);
        sighting.object.clone().filter(|_| is_only_object || sighting.looks >= LEAST_LOOKS)
    }
}

impl State {
    fn describe(
        &mut self,
        thread @ Stamp { tid, .. }: Stamp,
        descriptor: i32,
        may_be_set: bool,
    ) -> Option<String> {
        let path = fs::read_link(format!("/proc/{tid}/fd/{descriptor}")).ok()?;
        let link = path.to_string_lossy();
        Some(match link.split_once(':') {
            Some(("socket", _)) => self.socket(thread.pid, descriptor, &link),
            Some(("pipe", _)) => "pipe".into(),
            Some(("anon_inode", "[eventpoll]")) if may_be_set => {
                self.only_socket(thread, descriptor).unwrap_or_default()
            }
            Some(("anon_inode", kind)) => kind.trim_matches(['[', ']']).into(),
            _ => {
                let folder = fs::read_link(format!("/proc/{tid}/cwd"))
                    .ok()
                    .filter(|it| it != Path::new("/"));
                let relative = folder.and_then(|folder| path.strip_prefix(folder).ok());
                relative
                    .map_or(&*path, |it| if it == "" { Path::new(".") } else { it })
                    .to_string_lossy()
                    .into()
            }
        })
    }

    fn socket(&mut self, pid: Pid, descriptor: i32, link: &str) -> String {
        if let Some(known) = self.sockets.get(link) {
            return known.clone();
        }
        let (name, is_final) =
            sockets::describe(pid, descriptor, link).unwrap_or(("socket".into(), false));
        self.sockets.extend(is_final.then(|| (link.to_owned(), name.clone())));
        name
    }

    /// An event loop also polls a few descriptors by which it is told to wake up.
    fn only_socket(&mut self, thread: Stamp, set: i32) -> Option<String> {
        let (key, now, mut text) = ((thread.pid, set), host::monotonic_time(), String::new());
        if self.large_sets.get(&key).is_some_and(|&read| now < read + LARGE_SET_NANOSECONDS) {
            return None;
        }
        let file = fs::File::open(format!("/proc/{}/fdinfo/{set}", thread.tid)).ok()?;
        file.take(128 * (MAX_POLLED as u64 + 2)).read_to_string(&mut text).ok()?;
        let members = text
            .lines()
            .filter_map(|line| line.strip_prefix("tfd:")?.split_whitespace().next()?.parse().ok());
        let members = Vec::from_iter(members);
        if members.len() > MAX_POLLED {
            self.large_sets.insert(key, now);
            return None;
        }
        let objects = members.into_iter().filter_map(|member| self.describe(thread, member, false));
        // A Unix socket without a name is one end of a `socketpair`.
        let mut sockets = objects.filter(|object| is_socket(object) && object != "unix");
        sockets.next().filter(|_| sockets.next().is_none())
    }
}
