//! Names another process's socket by its peer.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::sync::LazyLock;

use rustix::net::{self, SocketAddrAny, SocketAddrUnix, SocketType, sockopt};

use crate::sample::Pid;
use crate::sample::wait::ANY_CLIENT;

static EPHEMERAL_PORTS: LazyLock<RangeInclusive<u16>> = LazyLock::new(|| {
    let text =
        std::fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default();
    let mut ends = text.split_whitespace().filter_map(|end| end.parse().ok());
    ends.next().unwrap_or(32768)..=ends.next().unwrap_or(60999)
});

/// Also returns whether the name is final, as that of a socket which is still connecting is not.
/// `link` is what `/proc` has just shown for the descriptor.
pub fn describe(pid: Pid, descriptor: i32, link: &str) -> Option<(String, bool)> {
    let socket = duplicate(pid, descriptor)?;
    rustix::fs::fstat(&socket).ok().filter(|it| link == format!("socket:[{}]", it.st_ino))?;
    let (own, peer) = (net::getsockname(&socket).ok()?, net::getpeername(&socket).ok().flatten());
    let is_stream = sockopt::socket_type(&socket).ok()? == SocketType::STREAM;
    let is_listening = sockopt::socket_acceptconn(&socket).ok()?;
    let is_final = peer.is_some() || is_listening;
    if let Ok(own) = SocketAddr::try_from(own.clone()) {
        let protocol = if is_stream { "tcp" } else { "udp" };
        // A row for each of a server's clients would say nothing.
        let is_client = |peer: &SocketAddr| {
            EPHEMERAL_PORTS.contains(&peer.port()) && !EPHEMERAL_PORTS.contains(&own.port())
        };
        let name = match peer.and_then(|peer| SocketAddr::try_from(peer).ok()) {
            Some(peer) if !is_client(&peer) => {
                format!("{protocol} {}", SocketAddr::new(peer.ip().to_canonical(), peer.port()))
            }
            None if is_stream && !is_listening => protocol.into(),
            _ => format!("{protocol} {ANY_CLIENT}:{}", own.port()),
        };
        return Some((name, is_final));
    }
    let path = |address: SocketAddrAny| {
        let address = SocketAddrUnix::try_from(address).ok()?;
        Some(String::from_utf8_lossy(address.path_bytes()?).into_owned())
    };
    let name = match (own.address_family(), peer.and_then(path), path(own)) {
        (_, Some(peer), _) => format!("unix {peer}"),
        (_, _, Some(own)) => format!("unix {ANY_CLIENT}{own}"),
        (net::AddressFamily::UNIX, ..) => "unix".into(),
        _ => "socket".into(),
    };
    Some((name, is_final))
}

/// Since Linux 5.6. `/proc/net/tcp` would take milliseconds to list every socket of the machine.
fn duplicate(pid: Pid, descriptor: i32) -> Option<OwnedFd> {
    std::cfg_select! {
        target_os = "linux" => {
            use rustix::process::{self, PidfdFlags, PidfdGetfdFlags};
            let process = process::pidfd_open(process::Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?;
            process::pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty()).ok()
        }
        _ => {
            let _ = (pid, descriptor);
            None
        }
    }
}
