//! Reaches the block: through UIO, through `/dev/mem`, or in a file that a simulator shares.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::claim::Claim;
use super::device_tree::{self, Soc};
use super::registers::BLOCK_BYTES;
use super::uio::{self, Interrupt};
use super::window::Window;

pub const PHYSICAL_MEMORY: &str = "/dev/mem";

pub struct Route {
    path: PathBuf,
    kind: Kind,
    /// The hardware has no owner, so this is locked instead. It is the same for every route to it.
    lock_path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    File,
    Uio,
    Memory { address: u64 },
}

impl Route {
    /// This opens nothing.
    pub fn find(device: Option<&Path>, soc: Option<&Soc>) -> Result<Self> {
        let Some(path) = device else { return Ok(Self::on_chip(soc)?.remove(0)) };
        let named = fs::metadata(path).with_context(|| format!("cannot use {}", path.display()))?;
        if named.is_file() {
            ensure!(
                named.len() >= BLOCK_BYTES as u64,
                "{} has {} bytes, and the register block takes {BLOCK_BYTES}",
                path.display(),
                named.len()
            );
            return Ok(Self { path: path.into(), kind: Kind::File, lock_path: path.into() });
        }
        let unfit = || {
            anyhow!(
                "{} is not the performance monitor; --device takes its UIO device, \
                 {PHYSICAL_MEMORY}, or a plain file that holds its registers",
                path.display()
            )
        };
        ensure!(named.file_type().is_char_device(), unfit());
        let is_named = |route: &Self| {
            fs::metadata(&route.path).is_ok_and(|found| found.rdev() == named.rdev())
        };
        Self::on_chip(soc)?.into_iter().find(is_named).ok_or_else(unfit)
    }

    /// The ways to a chip's own block, best first. There is at least one.
    fn on_chip(soc: Option<&Soc>) -> Result<Vec<Self>> {
        let Some(Soc { node, block_address, .. }) = soc else {
            bail!(
                "this machine is not a PowerQUICC III: {} shows no MPC85xx; here, use --dry-run, \
                 or --device with a simulator's register file",
                device_tree::ROOT
            );
        };
        let address = block_address.with_context(|| {
            format!("the `ranges` of {} do not cover the performance monitor", node.display())
        })?;
        let routes = (uio::find(address).map(|path| (path, Kind::Uio)).into_iter())
            .chain([(PHYSICAL_MEMORY.into(), Kind::Memory { address })]);
        Ok(routes.map(|(path, kind)| Self { path, kind, lock_path: node.clone() }).collect())
    }

    pub fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    pub fn claim(&self) -> Result<Claim<Window>> {
        let offset = if let Kind::Memory { address } = self.kind { address } else { 0 };
        let window = Window::map(&self.open()?, offset, self.lock()?)
            .with_context(|| format!("cannot map the performance monitor in {}", self.place()))?;
        // A simulator's clock need not run until there is something to simulate.
        let check = |claim: Claim<_>| match self.kind {
            Kind::File => Ok(claim),
            _ => claim.check_clock().map(|()| claim),
        };
        Claim::new(window).and_then(check).map_err(|symptom| {
            anyhow!(
                "the performance monitor in {} does not answer: {symptom}; an emulator may not \
                 have one, and on a board the device tree must give the right address",
                self.place()
            )
        })
    }

    pub fn interrupt(&self) -> Result<Option<Interrupt>> {
        Ok(if self.kind == Kind::Uio { Interrupt::new(self.open()?) } else { None })
    }

    fn place(&self) -> String {
        match self.kind {
            Kind::Memory { address } => format!("{} at {address:#x}", self.path.display()),
            Kind::File | Kind::Uio => self.path.display().to_string(),
        }
    }

    fn open(&self) -> Result<File> {
        // O_SYNC asks for a mapping that is not cached.
        let file =
            File::options().read(true).write(true).custom_flags(libc::O_SYNC).open(&self.path);
        file.map_err(|error| {
            let remedy = match (error.kind(), self.kind) {
                (ErrorKind::NotFound, Kind::Memory { .. }) => {
                    "; the kernel needs CONFIG_DEVMEM, or a UIO device for the monitor"
                }
                (ErrorKind::PermissionDenied, Kind::Memory { .. }) if nix::unistd::geteuid().is_root() => {
                    "; root needs CAP_SYS_RAWIO and a kernel that is not locked down, or else a UIO device"
                }
                (ErrorKind::PermissionDenied, Kind::Memory { .. }) => {
                    "; run as root on a kernel that is not locked down, or set up a UIO device"
                }
                (ErrorKind::PermissionDenied, _) => "; you need to be able to read and write it",
                _ => "",
            };
            anyhow!("cannot open {}: {error}{remedy}", self.path.display())
        })
    }

    fn lock(&self) -> Result<File> {
        let context = || format!("cannot lock {}", self.lock_path.display());
        let file = File::open(&self.lock_path).with_context(context)?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => bail!(
                "the performance monitor in {} is busy: another perfmon is using it; wait for \
                 that one to end",
                self.place()
            ),
            Err(TryLockError::Error(error)) => Err(error).with_context(context),
        }
    }
}
