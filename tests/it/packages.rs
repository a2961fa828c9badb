//! `.ci/package`, on the binary that the tests run.

use crate::harness::{Lab, Run, needs};

#[test]
fn the_archive_and_the_debian_package_hold_a_whole_installation() {
    need!(needs::tool("bash"), needs::tool("dpkg-shlibdeps"));
    let lab = Lab::new();
    lab.command(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/package"))
        .args(["--output", ".", "--binary"])
        .arg(lab.perfmon_path())
        .envs([("DEBFULLNAME", "root"), ("DEBEMAIL", "root@localhost")])
        .run()
        .succeeds();
    lab.sh("mkdir local && tar -xf perfmon-*.tar.gz -C local --strip-components=1");
    lab.sh("dpkg-deb --extract perfmon_*.deb .");
    lab.sh("dpkg-deb --field perfmon_*.deb")
        .says(concat!("Version: ", env!("CARGO_PKG_VERSION")))
        .says("Maintainer: root <root@localhost>")
        .says("Depends: libc6");

    // The unit is there, and no script of the package could enable it.
    assert!(lab.path("usr/lib/systemd/system/perfmon.service").is_file());
    assert_eq!(lab.sh("dpkg-deb --control perfmon_*.deb; ls DEBIAN").stdout, "control\nmd5sums\n");
    let unit = "$(sed -n 's/^ExecStart=\\(.*\\) $PERFMON_OPTIONS/.\\1/p' usr/lib/systemd/system/*)";
    let options = "$(sed -n 's/.*PERFMON_OPTIONS=\\(.*\\)\"/\\1/p' usr/lib/systemd/system/*)";
    lab.sh(&format!("{unit} {options} --dry-run")).says("on all CPUs");

    for (prefix, zsh) in [("local", "site-functions"), ("usr", "vendor-completions")] {
        lab.sh(&format!("{prefix}/bin/perfmon stat true")).says("Counts for true");
        lab.sh(&format!("gzip -dc {prefix}/share/man/man1/perfmon-stat.1.gz")).says(".TH");
        for file in [
            "man/man7/perfmon-events.7.gz",
            "bash-completion/completions/perfmon",
            &format!("zsh/{zsh}/_perfmon"),
            "fish/vendor_completions.d/perfmon.fish",
            "doc/perfmon/LICENSE-MIT",
            "doc/perfmon/docs/tutorial.md",
        ] {
            assert!(lab.path(prefix).join("share").join(file).is_file(), "{prefix} lacks {file}");
        }
    }
}
