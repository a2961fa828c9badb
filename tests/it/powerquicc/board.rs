//! An emulated MPC8544DS, operated through its console. `tests/guests/powerpc` prepares it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::model::Monitor;
use crate::harness::{Finished, Lab};

/// RAM that the guest's kernel leaves alone, and where the changed device trees put the block.
const MODEL_ADDRESS: u64 = 0x0f00_0000;
/// This only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(300);

pub fn prepared() -> PathBuf {
    std::env::var_os("PERFMON_GUEST").expect("run this through tests/guests/powerpc").into()
}

pub struct Board {
    pub lab: Lab,
    qemu: Child,
    console: Receiver<String>,
    control: UnixStream,
}

impl Board {
    pub fn boot(device_tree: &str) -> (Self, Monitor) {
        let lab = Lab::new();
        File::create(lab.path("ram")).unwrap().set_len(256 << 20).unwrap();
        let monitor = Monitor::at(&lab.path("ram"), MODEL_ADDRESS);
        let listener = UnixListener::bind(lab.path("control")).unwrap();
        let mut command = lab.command(prepared().join("qemu"));
        command.arg("-dtb").arg(prepared().join(format!("{device_tree}.dtb")));
        command.args(["-object", "memory-backend-file,id=ram,size=256M,mem-path=ram,share=on"]);
        command.args(["-machine", "memory-backend=ram"]);
        command.args(["-qtest", "unix:control", "-qtest-log", "none"]);
        let mut qemu = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();

        let (sender, console) = channel();
        let mut lines = BufReader::new(qemu.stdout.take().unwrap()).lines().map_while(Result::ok);
        std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        read_until(&console, "@ready");
        (Self { lab, qemu, console, control: listener.accept().unwrap().0 }, monitor)
    }

    /// Sets the level of the monitor's input to the emulated interrupt controller.
    pub fn interrupt_line(&self) -> impl FnMut(bool) + Send + use<> {
        let (mut control, mut level) = (BufReader::new(self.control.try_clone().unwrap()), false);
        move |wanted| {
            if std::mem::replace(&mut level, wanted) != wanted {
                let request =
                    format!("set_irq_in /machine/pic unnamed-gpio-in 44 {}\n", level as u8);
                control.get_mut().write_all(request.as_bytes()).unwrap();
                let mut reply = String::new();
                control.read_line(&mut reply).unwrap();
                assert_eq!(reply, "OK\n");
            }
        }
    }

    fn type_line(&self, line: &str) {
        writeln!(self.qemu.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// The words of `command` are split at spaces. Both its streams come back as `stdout`.
    pub fn run(&self, command: &str) -> Finished {
        self.type_line(command);
        self.finished()
    }

    /// Runs `command` on a program that waits for the end of `meanwhile`.
    pub fn run_around(&self, command: &str, meanwhile: impl FnOnce()) -> Finished {
        self.type_line(&format!("{command} /init wait"));
        read_until(&self.console, "@waiting");
        meanwhile();
        self.type_line("");
        self.finished()
    }

    fn finished(&self) -> Finished {
        let (stdout, status) = read_until(&self.console, "@exit ");
        Finished { code: status.parse().ok(), stdout, stderr: String::new() }
    }

    /// Copies a file from the guest's root into the lab, and returns its path there.
    pub fn fetch(&self, name: &str) -> PathBuf {
        let hex = self.run(&format!("/init dump /{name}")).succeeds().stdout;
        let bytes = hex.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap());
        let path = self.lab.path(&name.replace('/', "-"));
        fs::write(&path, bytes.collect::<Vec<_>>()).unwrap();
        path
    }
}

/// What comes before the marker, and the rest of its line.
fn read_until(console: &Receiver<String>, marker: &str) -> (String, String) {
    let mut before = String::new();
    loop {
        let Ok(line) = console.recv_timeout(PATIENCE) else {
            panic!("the guest never said '{marker}', but only:\n{before}");
        };
        if let Some(rest) = line.strip_prefix(marker) {
            return (before, rest.to_owned());
        }
        before += &line;
        before += "\n";
        assert!(!line.starts_with("@exit"), "the command ended early:\n{before}");
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let _ = self.qemu.kill().and_then(|()| self.qemu.wait());
    }
}
