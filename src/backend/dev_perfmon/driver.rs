//! The seven ioctls of perfmon(4), with i386's request numbers and layouts whatever the host.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use nix::errno::Errno;

const IN: u32 = 0x8000_0000;
const OUT: u32 = 0x4000_0000;

/// A request whose argument is `WORDS` little-endian 32-bit words. A 64-bit count is two of them,
/// as i386 aligns it to four bytes.
struct Request<const WORDS: usize> {
    name: &'static str,
    direction: u32,
    number: u32,
}

const SETUP: Request<2> = Request { name: "PMIOSETUP", direction: IN, number: 1 };
const START: Request<1> = Request { name: "PMIOSTART", direction: IN, number: 2 };
const STOP: Request<1> = Request { name: "PMIOSTOP", direction: IN, number: 3 };
const READ: Request<3> = Request { name: "PMIOREAD", direction: IN | OUT, number: 4 };
const RESET: Request<1> = Request { name: "PMIORESET", direction: IN, number: 5 };
const TSTAMP: Request<3> = Request { name: "PMIOTSTAMP", direction: OUT, number: 6 };
const GET: Request<2> = Request { name: "PMIOGET", direction: IN | OUT, number: 7 };

const MAX_COUNTERS: usize = 4;

#[derive(Clone, Copy)]
pub struct TimestampReading {
    pub cycles: u64,
    pub megahertz: u32,
}

/// The machine's one writer. A read-only descriptor that outlived it would keep the device busy
/// until the next boot, so none is ever opened.
pub struct Driver {
    file: File,
    path: PathBuf,
}

impl Driver {
    pub fn open(path: &Path) -> Result<Self> {
        // The flags are for a path that is some other device, such as a terminal.
        let flags = libc::O_NOCTTY | libc::O_NONBLOCK;
        match File::options().read(true).write(true).custom_flags(flags).open(path) {
            Ok(file) => Ok(Self { file, path: path.to_owned() }),
            Err(error) => {
                let errno = Errno::from_raw(error.raw_os_error().unwrap_or(libc::EINVAL));
                Err(anyhow!("cannot open {}: {}", path.display(), why_not_open(errno)))
            }
        }
    }

    /// How many counters the driver offers. Asking touches no MSR, so it is safe on any CPU.
    pub fn counters(&self) -> Result<usize> {
        for counter in 0..MAX_COUNTERS {
            match self.ioctl(&GET, [counter as u32, 0]) {
                // Busy here means that the counter exists and has not been set up.
                Ok(_) | Err(Errno::EBUSY) => {}
                Err(Errno::EINVAL) if counter >= 2 => return Ok(counter),
                Err(errno) => {
                    return Err(anyhow!(
                        "{} is not a perfmon(4) device ({}: {}); check --device",
                        self.path.display(),
                        GET.name,
                        errno.desc()
                    ));
                }
            }
        }
        Ok(MAX_COUNTERS)
    }

    /// Leaves the counter stopped, at zero.
    pub fn set_up(&self, counter: usize, control: u32) -> Result<()> {
        self.call(&SETUP, [counter as u32, control]).map(drop)
    }

    pub fn control(&self, counter: usize) -> Result<u32> {
        self.call(&GET, [counter as u32, 0]).map(|[_, control]| control)
    }

    pub fn start(&self, counter: usize) -> Result<()> {
        self.call(&START, [counter as u32]).map(drop)
    }

    pub fn stop(&self, counter: usize) -> Result<()> {
        self.call(&STOP, [counter as u32]).map(drop)
    }

    pub fn reset(&self, counter: usize) -> Result<()> {
        self.call(&RESET, [counter as u32]).map(drop)
    }

    pub fn read(&self, counter: usize) -> Result<u64> {
        self.call(&READ, [counter as u32, 0, 0]).map(|[_, low, high]| quad(low, high))
    }

    /// `None` if the kernel does not know the TSC's frequency, in which case it refuses to read it.
    pub fn timestamp(&self) -> Result<Option<TimestampReading>> {
        match self.ioctl(&TSTAMP, [0; 3]) {
            Ok([megahertz, low, high]) => {
                Ok(Some(TimestampReading { cycles: quad(low, high), megahertz }))
            }
            Err(Errno::ENOTTY) => Ok(None),
            Err(errno) => Err(self.failure(TSTAMP.name, errno)),
        }
    }

    fn call<const WORDS: usize>(
        &self,
        request: &Request<WORDS>,
        argument: [u32; WORDS],
    ) -> Result<[u32; WORDS]> {
        self.ioctl(request, argument).map_err(|errno| self.failure(request.name, errno))
    }

    fn failure(&self, request: &str, errno: Errno) -> anyhow::Error {
        anyhow!("{request} failed on {}: {}", self.path.display(), errno.desc())
    }

    fn ioctl<const WORDS: usize>(
        &self,
        request: &Request<WORDS>,
        argument: [u32; WORDS],
    ) -> Result<[u32; WORDS], Errno> {
        let mut words = argument.map(u32::to_le);
        let size = size_of_val(&words) as u32;
        let code = request.direction | size << 16 | u32::from(b'5') << 8 | request.number;
        loop {
            // SAFETY: the request's number states the size of `words`, and no more is transferred.
            let result =
                unsafe { libc::ioctl(self.file.as_raw_fd(), code as _, words.as_mut_ptr()) };
            match Errno::result(result) {
                Err(Errno::EINTR) => {}
                result => return result.map(|_| words.map(u32::from_le)),
            }
        }
    }
}

fn quad(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn why_not_open(errno: Errno) -> &'static str {
    match errno {
        Errno::ENOENT => {
            "it does not exist; the device needs a FreeBSD i386 kernel built with `options PERFMON` \
             (list and --dry-run work without it)"
        }
        Errno::EACCES | Errno::EPERM => "permission denied; only root may program the counters",
        Errno::ENXIO => {
            "the driver refuses this machine; it needs a kernel without `options SMP`, and with \
             `cpu I586_CPU` or `cpu I686_CPU`"
        }
        Errno::EBUSY => {
            "the device is busy, as it has one user at a time; stop the other program (fstat(1) \
             names it), or if there is none, reboot"
        }
        other => other.desc(),
    }
}
