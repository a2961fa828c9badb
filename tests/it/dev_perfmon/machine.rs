//! A machine with the modelled driver, on which the real binary runs.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Output};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Instant;

use super::model::{Activity, Chip, Driver, Kernel, PMIOREAD, TSC_MEGAHERTZ};
use super::seccomp::{self, Call, Reply};
use crate::harness::{Finished, Lab, wait_until};

const DEVICE: &str = "perfmon.dev";
/// A command that lasts until the last burst has happened.
pub const UNTIL_DONE: &str =
    "for i in $(seq 1200); do [ -e done ] && exit; sleep 0.05; done; exit 9";

/// What makes the activities happen.
#[derive(Clone, Copy)]
pub enum Clock {
    /// Once after each reading of counter 0, this many times in all. The counts are then exact
    /// however slow the machine, provided that the counters are polled.
    Bursts(u64),
    /// Once a microsecond.
    Wall,
    /// Once for each microsecond that the command's first thread has run, as if it had the machine
    /// to itself.
    CommandTime,
}

struct State {
    driver: Driver,
    activities: Vec<Activity>,
    clock: Clock,
    /// The clock's reading when the activities last caught up with it.
    elapsed: u64,
    booted: Instant,
    folder: PathBuf,
    writer: Option<u32>,
    reads_until_failure: Option<u32>,
}

pub struct Machine {
    pub lab: Lab,
    model_name: &'static str,
    state: Arc<Mutex<State>>,
}

impl Machine {
    /// `model_name` is what perfmon is told; `chip` and `kernel` are what is really there.
    pub fn new(model_name: &'static str, chip: Chip, kernel: Kernel) -> Self {
        let lab = Lab::new();
        File::create(lab.path(DEVICE)).unwrap();
        let state = State {
            driver: Driver::new(chip, kernel),
            activities: Vec::new(),
            clock: Clock::Wall,
            elapsed: 0,
            booted: Instant::now(),
            folder: lab.path("").canonicalize().unwrap(),
            writer: None,
            reads_until_failure: None,
        };
        Self { lab, model_name, state: Arc::new(Mutex::new(state)) }
    }

    /// A Pentium III that runs 700 cycles and 350 instructions to each tick of the clock.
    pub fn pentium_iii(clock: Clock) -> Self {
        let activity = |event, user| Activity { event, unit: 0, user, kernel: 0 };
        Self::new("piii", Chip::P6, Kernel::Stock)
            .with(clock, &[activity(0x79, 700), activity(0xc0, 350)])
    }

    pub fn with(self, clock: Clock, activities: &[Activity]) -> Self {
        self.state().clock = clock;
        self.state().activities = activities.to_vec();
        self
    }

    pub fn driver<T>(&self, look: impl FnOnce(&mut Driver) -> T) -> T {
        look(&mut self.state().driver)
    }

    /// Makes one `PMIOREAD` fail, after this many have succeeded.
    pub fn fail_a_read_after(&self, reads: u32) {
        self.state().reads_until_failure = Some(reads);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// `arguments` are a subcommand and its options, and `script` is the command to measure.
    pub fn start(&self, arguments: &str, script: &str) -> Session<'_> {
        let hardware = format!("--device {DEVICE} --cpu-model {}", self.model_name);
        let mut command = self.lab.perfmon(&format!("{arguments} {hardware}"));
        Session::start(self, command.args(["--", "sh", "-c", script]))
    }

    pub fn run(&self, arguments: &str, script: &str) -> Finished {
        self.start(arguments, script).finish()
    }

    /// Plays the driver to a thread of this process, which is given the device's path.
    pub fn host(&self, program: impl FnOnce(PathBuf) + Send) {
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::scope(|scope| {
            let thread = scope.spawn(move || {
                sender.send(seccomp::filter_this_thread().unwrap()).unwrap();
                self.state().writer = Some(nix::unistd::gettid().as_raw().cast_unsigned());
                program(self.lab.path(DEVICE));
            });
            let listener = receiver.recv().unwrap();
            while !thread.is_finished() {
                if let Some(call) = listener.next() {
                    let reply = self.state().serve(&call);
                    listener.answer(&call, reply);
                }
            }
        });
    }
}

/// One perfmon process, and the thread that plays the driver to it.
pub struct Session<'m> {
    machine: &'m Machine,
    child: Child,
    /// Files, as a pipe would stay open for as long as any descendant lives.
    streams: [tempfile::NamedTempFile; 2],
    is_over: Arc<AtomicBool>,
    server: Option<JoinHandle<()>>,
}

impl<'m> Session<'m> {
    fn start(machine: &'m Machine, command: &mut Command) -> Self {
        let streams = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        command.stdout(streams[0].reopen().unwrap()).stderr(streams[1].reopen().unwrap());
        let (child, listener) = seccomp::spawn(command);
        let is_over = Arc::new(AtomicBool::new(false));
        let (state, over) = (machine.state.clone(), is_over.clone());
        let server = std::thread::spawn(move || {
            while !over.load(Ordering::Relaxed) {
                if let Some(call) = listener.next() {
                    let reply = state.lock().unwrap().serve(&call);
                    listener.answer(&call, reply);
                }
            }
        });
        Self { machine, child, streams, is_over, server: Some(server) }
    }

    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    /// Fails the test if the driver was misused or a counter was left running, as it would be for
    /// good if some reader had the device open.
    pub fn finish(mut self) -> Finished {
        wait_until("perfmon ends", || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        let [stdout, stderr] = self.streams.each_ref().map(|file| fs::read(file.path()).unwrap());
        let finished = Finished::from(Output { status, stdout, stderr });
        let mut state = self.machine.state();
        assert!(state.driver.faults.is_empty(), "{:?}\n{finished:?}", state.driver.faults);
        if state.writer.take_if(|writer| *writer == self.child.id()).is_some() {
            let was_killed = status.code().is_none();
            assert!(was_killed || !state.driver.is_counting(), "left counting: {finished:?}");
            state.driver.release();
        }
        finished
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.is_over.store(true, Ordering::Relaxed);
        let _ = self.server.take().map(JoinHandle::join);
    }
}

impl State {
    fn serve(&mut self, call: &Call) -> Reply {
        if call.is_ioctl { self.ioctl(call) } else { self.open(call) }
    }

    fn open(&mut self, call: &Call) -> Reply {
        let mut path = [0xff; DEVICE.len() + 1];
        call.read(call.arguments[1], &mut path);
        if path.strip_suffix(&[0]) != Some(DEVICE.as_bytes()) {
            return Reply::LetThrough;
        }
        // A close is not intercepted, so it comes to light only now.
        if self.writer == Some(call.thread) && !self.is_open_in(call.thread) {
            self.writer = None;
            self.driver.release();
        }
        if self.writer.is_some() {
            return Reply::Fail(libc::EBUSY);
        }
        if call.arguments[2] & libc::O_CLOEXEC as u64 == 0 {
            self.driver.faults.push("the descriptor would pass to the command".into());
        }
        self.writer = Some(call.thread);
        if let Clock::CommandTime = self.clock {
            self.elapsed = 0;
        }
        Reply::LetThrough
    }

    fn is_open_in(&self, thread: u32) -> bool {
        let mut descriptors = fs::read_dir(format!("/proc/{thread}/fd")).unwrap().flatten();
        descriptors
            .any(|it| fs::read_link(it.path()).is_ok_and(|file| file == self.folder.join(DEVICE)))
    }

    fn ioctl(&mut self, call: &Call) -> Reply {
        let [descriptor, request, address, ..] = call.arguments;
        let file = fs::read_link(format!("/proc/{}/fd/{descriptor}", call.thread));
        if !file.is_ok_and(|file| file == self.folder.join(DEVICE)) {
            return Reply::LetThrough;
        }
        if self.writer != Some(call.thread) {
            self.driver.faults.push("a descriptor other than the writer's was used".into());
        }
        let request = request as u32;
        if request == PMIOREAD
            && let Some(left) = self.reads_until_failure
        {
            self.reads_until_failure = left.checked_sub(1);
            if left == 0 {
                return Reply::Fail(libc::EIO);
            }
        }
        let mut argument = vec![0; (request >> 16 & 0x1fff) as usize];
        if request & 0x8000_0000 != 0 {
            call.read(address, &mut argument);
        }
        self.catch_up();
        if let Err(errno) = self.driver.ioctl(request, &mut argument) {
            return Reply::Fail(errno);
        }
        if request & 0x4000_0000 != 0 {
            call.write(address, &argument);
        }
        if request == PMIOREAD && argument[..4] == [0; 4] {
            self.burst();
        }
        Reply::Succeed
    }

    fn catch_up(&mut self) {
        let now = match self.clock {
            Clock::Bursts(_) => None,
            Clock::Wall => Some(self.booted.elapsed().as_micros() as u64),
            Clock::CommandTime => self.command_microseconds(),
        };
        self.advance(now.map_or(0, |now| now.saturating_sub(self.elapsed)));
    }

    fn burst(&mut self) {
        match self.clock {
            Clock::Bursts(all) if self.elapsed < all => self.advance(1),
            Clock::Bursts(_) => fs::write(self.folder.join("done"), "").unwrap(),
            _ => {}
        }
    }

    fn advance(&mut self, ticks: u64) {
        self.elapsed += ticks;
        self.driver.tsc += ticks * TSC_MEGAHERTZ;
        self.driver.happen(&self.activities, ticks);
    }

    fn command_microseconds(&self) -> Option<u64> {
        let first_number = |path: String| -> Option<u64> {
            fs::read_to_string(path).ok()?.split(' ').next()?.parse().ok()
        };
        let command = first_number(format!("/proc/{0}/task/{0}/children", self.writer?))?;
        Some(first_number(format!("/proc/{command}/schedstat"))? / 1000)
    }
}
