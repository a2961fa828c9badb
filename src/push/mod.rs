//! Sends profiles to a server. Each goes to disk first, and a thread of its own takes it from there,
//! so nothing else ever waits for the network.

pub mod pyroscope;
mod spool;

use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use pyroscope::{Failure, Server};
pub use spool::Spool;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// How long the end of a recording waits for what is still to be sent.
const FINISH_TIMEOUT: Duration = Duration::from_secs(5);

/// What the user is told during the recording.
pub enum Notice {
    Failing(String),
    Recovered,
    /// With the number dropped so far.
    Dropped(String, u64),
}

pub struct Totals {
    pub sent: u64,
    pub dropped: u64,
    pub waiting: u64,
}

struct Shared {
    server: Server,
    spool: Spool,
    notify: fn(Notice),
    sent: AtomicU32,
    dropped: AtomicU32,
}

pub struct Pusher {
    shared: Arc<Shared>,
    wake: mpsc::Sender<()>,
    /// Disconnected when the thread has ended.
    running: Mutex<mpsc::Receiver<()>>,
}

impl Pusher {
    /// Fails if the server refuses us, or if it has never answered from here.
    pub fn start(server: Server, spool: Spool, notify: fn(Notice)) -> Result<Self> {
        match server.check_connection() {
            Ok(()) => spool
                .note_server_reached()
                .with_context(|| format!("cannot write to {}", spool.folder.display()))?,
            Err(Failure::Busy(_)) => {}
            Err(Failure::Unreachable(_)) if spool.has_reached_server() => {}
            Err(Failure::Unreachable(why)) => {
                bail!("cannot reach {}: {why}; check the URL, and that the server runs", server.url)
            }
            Err(why) => bail!("cannot push to {}: {why}", server.url),
        }
        let shared = Arc::new(Shared { server, spool, notify, sent: 0.into(), dropped: 0.into() });
        let ((wake, woken), (runs, running)) = (mpsc::channel(), mpsc::channel());
        let of_thread = shared.clone();
        let thread = std::thread::Builder::new().name("perfmon-push".into());
        let work = move || {
            of_thread.keep_sending(&woken);
            drop(runs);
        };
        thread.spawn(work).context("cannot start a thread")?;
        Ok(Self { shared, wake, running: running.into() })
    }

    /// `request` is an error if the profile could not be made.
    pub fn push(&self, request: Result<Vec<u8>>) {
        match request.and_then(|request| Ok(self.shared.spool.add(&request)?)) {
            Ok(0) => {}
            Ok(count) => self.shared.note_dropped(count, "the spool is full".into()),
            Err(error) => self.shared.note_dropped(1, format!("{error:#}")),
        }
        let _ = self.wake.send(());
    }

    pub fn finish(self) -> Totals {
        let Self { shared, wake, running } = self;
        drop(wake);
        let _ = running.into_inner().map(|running| running.recv_timeout(FINISH_TIMEOUT));
        Totals {
            sent: shared.sent.load(Ordering::Relaxed).into(),
            dropped: shared.dropped.load(Ordering::Relaxed).into(),
            waiting: shared.spool.waiting().map_or(0, |all| all.len() as u64),
        }
    }
}

impl Shared {
    /// Notifies only when the total reaches a power of two, so that a long outage fills no log.
    fn note_dropped(&self, count: u64, why: String) {
        let before = u64::from(self.dropped.fetch_add(count as u32, Ordering::Relaxed));
        if before.checked_ilog2() < (before + count).checked_ilog2() {
            (self.notify)(Notice::Dropped(why, before + count));
        }
    }

    fn keep_sending(&self, woken: &mpsc::Receiver<()>) {
        let (mut pause, mut is_last) = (None::<Duration>, false);
        loop {
            match (self.send_waiting(), pause) {
                (Ok(()), None) => {}
                (Ok(()), Some(_)) => {
                    (self.notify)(Notice::Recovered);
                    pause = None;
                }
                (Err(why), None) => {
                    (self.notify)(Notice::Failing(why.to_string()));
                    pause = Some(FIRST_BACKOFF);
                }
                (Err(_), Some(last)) => pause = Some(MAX_BACKOFF.min(2 * last)),
            }
            if is_last {
                return;
            }
            is_last = match pause {
                None => woken.recv().is_err(),
                Some(pause) => {
                    // Random jitter keeps a fleet of recorders from retrying all at once.
                    let due = Instant::now() + pause.mul_f64(0.5 + fastrand::f64() / 2.0);
                    let wait =
                        || woken.recv_timeout(due.saturating_duration_since(Instant::now())).err();
                    std::iter::repeat_with(wait).flatten().next()
                        == Some(RecvTimeoutError::Disconnected)
                }
            };
        }
    }

    fn send_waiting(&self) -> Result<(), Failure> {
        let Some(_lock) = self.spool.try_lock() else { return Ok(()) };
        for path in self.spool.waiting().unwrap_or_default() {
            // It may have been removed to make room for a newer one.
            let Ok(request) = fs::read(&path) else { continue };
            match self.server.send(&request) {
                Ok(()) => _ = self.sent.fetch_add(1, Ordering::Relaxed),
                Err(Failure::Rejected(why)) => self.note_dropped(1, why),
                Err(other) => return Err(other),
            }
            if !self.spool.has_reached_server() {
                let _ = self.spool.note_server_reached();
            }
            let _ = fs::remove_file(&path);
        }
        Ok(())
    }
}
