//! The places where binaries and their debug files are looked for.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::sample::BuildId;

const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";
const DEBUGINFOD_TIMEOUT_SECONDS: &str = "10";

#[derive(Clone, Debug, Default)]
pub struct Search {
    /// The root of the profiled machine's file system, if that is not ours.
    pub root: Option<PathBuf>,
    /// Searched before the system's folder of debug files.
    pub debug_folders: Vec<PathBuf>,
    /// Whether `debuginfod-find` may be run for what is not on this machine.
    pub debuginfod: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Executable,
    DebugInfo,
}

/// `path` as seen from inside `root`.
pub(super) fn beneath(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

impl Search {
    pub fn rooted(&self, path: &Path) -> PathBuf {
        self.root.as_ref().map_or_else(|| path.to_owned(), |root| beneath(root, path))
    }

    pub(super) fn all_debug_folders(&self) -> Vec<PathBuf> {
        let system = Path::new(SYSTEM_DEBUG_FOLDER);
        let rooted = self.root.as_ref().map(|root| beneath(root, system));
        // A fuzzer would spend nine tenths of its time inflating the C library's DWARF.
        let own = (!cfg!(fuzzing)).then(|| system.to_owned());
        self.debug_folders.iter().cloned().chain(rooted).chain(own).collect()
    }

    /// Build-id folders, perf's cache and debuginfod's, and last the network if that is allowed.
    pub(super) fn by_build_id(
        &self,
        id: &BuildId,
        wanted: Wanted,
    ) -> impl Iterator<Item = PathBuf> + use<> {
        let id = id.to_string();
        let (suffix, perf_names, debuginfod_name) = match wanted {
            Wanted::Executable => ("", &["elf", "vdso"][..], "executable"),
            Wanted::DebugInfo => (".debug", &["debug"][..], "debuginfo"),
        };
        let indexed = |folder: &Path, suffix| {
            folder.join(format!(".build-id/{}/{}{suffix}", &id[..2], &id[2..]))
        };
        let mut paths: Vec<_> =
            self.all_debug_folders().iter().map(|folder| indexed(folder, suffix)).collect();

        let variable = |name| std::env::var_os(name).map(PathBuf::from);
        let in_home = |name| Some(variable("HOME")?.join(name));
        if let Some(cache) = variable("PERF_BUILDID_DIR").or_else(|| in_home(".debug")) {
            paths.extend(perf_names.iter().map(|name| indexed(&cache, "").join(name)));
        }
        let user_cache = || {
            Some(
                variable("XDG_CACHE_HOME").or_else(|| in_home(".cache"))?.join("debuginfod_client"),
            )
        };
        paths.extend(
            variable("DEBUGINFOD_CACHE_PATH")
                .or_else(user_cache)
                .map(|cache| cache.join(&id).join(debuginfod_name)),
        );

        let download = self
            .debuginfod
            .then_some(())
            .into_iter()
            .filter_map(move |()| download(debuginfod_name, &id));
        paths.into_iter().chain(download)
    }

    /// Fails with the remedy if downloads were asked for and cannot work.
    pub fn check(&self) -> anyhow::Result<()> {
        for folder in self.root.iter().chain(&self.debug_folders) {
            anyhow::ensure!(folder.is_dir(), "{} is not a directory", folder.display());
        }
        if self.debuginfod {
            let has_servers =
                std::env::var_os("DEBUGINFOD_URLS").is_some_and(|urls| !urls.is_empty());
            anyhow::ensure!(has_servers, "no debuginfod server is named; set DEBUGINFOD_URLS");
            let runs = Command::new("debuginfod-find")
                .arg("--version")
                .stdin(Stdio::null())
                .output()
                .is_ok();
            anyhow::ensure!(
                runs,
                "debuginfod-find is not installed; it comes with elfutils' debuginfod package"
            );
        }
        Ok(())
    }
}

/// The program shows its own progress on our standard error.
fn download(what: &str, id: &str) -> Option<PathBuf> {
    let mut command = Command::new("debuginfod-find");
    command.args([what, id]).stdin(Stdio::null()).stderr(Stdio::inherit());
    for (variable, default) in
        [("DEBUGINFOD_TIMEOUT", DEBUGINFOD_TIMEOUT_SECONDS), ("DEBUGINFOD_PROGRESS", "1")]
    {
        command.env(variable, std::env::var_os(variable).unwrap_or_else(|| default.into()));
    }
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim_end().into())
}
