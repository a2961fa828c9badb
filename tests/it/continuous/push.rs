//! `record --push`

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::receiver::Receiver;
use super::{FAULTS, Recorder, prepared};
use crate::harness::needs::{perf_events, tool};
use crate::harness::{Lab, Run, wait_until};

fn pushing(lab: &Lab, url: &str, rest: &str) -> Command {
    lab.perfmon(&format!("{FAULTS} --push {url} --spool spool {rest}"))
}

/// What `go tool pprof` says of all that has come, in order.
fn pprof(lab: &Lab, receiver: &Receiver, options: &str) -> Vec<String> {
    let profiles = receiver.state().profiles.clone();
    let read = |(_, bytes): (_, Vec<u8>)| {
        std::fs::write(lab.path("pushed.pb.gz"), bytes).unwrap();
        lab.sh(&format!("HOME=$PWD go tool pprof {options} pushed.pb.gz")).stdout
    };
    profiles.into_iter().map(read).collect()
}

/// For each profile, the faults in `early` and in `late`.
fn faults(lab: &Lab, receiver: &Receiver) -> Vec<[u64; 2]> {
    let of = |table: &String, name| {
        let row = table.lines().find(|line| line.ends_with(name));
        row.map_or(0, |row| row.split_whitespace().next().unwrap().parse().unwrap())
    };
    let tables = pprof(lab, receiver, "-top -noinlines -nodefraction 0");
    tables.iter().map(|table| [" early", " late"].map(|name| of(table, name))).collect()
}

fn waiting(lab: &Lab) -> usize {
    lab.sh("ls spool/*/").stdout.matches(".push").count()
}

#[test]
fn profiles_arrive_with_their_labels_and_without_secrets() {
    need!(perf_events(), tool("go"));
    let (lab, receiver) = (prepared(Lab::new()), Receiver::start());
    receiver.state().authorization = Some("Basic bWU6aHVudGVyMg==".into());
    lab.sh("printf 'me:hunter2\\r\\n' > auth");
    let options = r#"--push-interval 100ms --push-auth auth --label env=a},b="c" -o kept.data ./cued swordfish"#;
    let mut command = pushing(&lab, &receiver.url, options);
    command.env("PERFMON_PUSH_TENANT", "team");
    let mut recorder = Recorder::of(command);
    recorder.cue("early 300");
    wait_until("a profile arrives", || !receiver.state().profiles.is_empty());
    recorder.cue("fork 120");
    recorder.end().succeeds().says(" pushed, 0 dropped");

    let sums = faults(&lab, &receiver).iter().fold([0, 0], |a, b| [a[0] + b[0], a[1] + b[1]]);
    assert_eq!((sums, super::faults(&lab, "-i kept.data")), ([300, 120], [300, 120]));
    let raw = pprof(&lab, &receiver, "-raw").concat();
    assert!(
        ["Time: 2", "Duration: ", "Period: 1\n", "process:[cued]"]
            .iter()
            .all(|it| raw.contains(it)),
        "{raw}"
    );
    assert!(["swordfish", "pid:", "page-faults"].iter().all(|it| !raw.contains(it)), "{raw}");
    let (labels, tenant) = {
        let state = receiver.state();
        (state.profiles[0].0.clone(), state.tenant.clone())
    };
    assert_eq!(
        [&labels["env"], &labels["service_name"], &tenant.unwrap()],
        [r#"a},b="c""#, "cued", "team"]
    );
    lab.sh("! grep -a hunter2 kept.data");
}

#[test]
fn by_default_it_pushes_cpu_time_at_a_low_rate_and_writes_no_file() {
    need!(perf_events(), tool("go"));
    let (lab, receiver) = (Lab::new(), Receiver::start());
    let mut command = lab.perfmon(&format!("record --push {} sh -c", receiver.url));
    command.arg("ulimit -t 1; while :; do :; done").env("XDG_STATE_HOME", lab.path("state")).run();
    let raw = pprof(&lab, &receiver, "-raw").concat();
    assert!(
        raw.contains("samples/count cpu/nanoseconds") && raw.contains("Period: 5263157"),
        "{raw}"
    );
    assert_eq!(receiver.state().profiles[0].0["__name__"], "process_cpu");
    assert!(!lab.path("perfmon.data").exists() && lab.path("state/perfmon").exists());
}

#[test]
fn profiles_wait_through_an_outage_and_a_restart_and_go_in_order() {
    need!(perf_events(), tool("go"));
    let (lab, receiver) = (prepared(Lab::new()), Receiver::start());
    let run = |status, cue: &str| {
        receiver.state().status = status;
        let mut recorder = Recorder::of(pushing(&lab, &receiver.url, "./cued"));
        recorder.cue(cue);
        recorder.end().succeeds()
    };
    run(None, "early 1");
    for (status, count) in [(503, 2), (429, 3), (1, 4)] {
        run(Some(status), &format!("early {count}"))
            .says("wait in the spool")
            .says("for the next run");
    }
    assert_eq!(waiting(&lab), 3);
    run(None, "early 5").says("4 profiles pushed, 0 dropped");
    assert_eq!(Vec::from_iter(faults(&lab, &receiver).iter().map(|it| it[0])), [1, 2, 3, 4, 5]);
    assert_eq!(waiting(&lab), 0);
}

#[test]
fn a_silent_server_holds_nothing_up_and_what_is_dropped_is_counted() {
    need!(perf_events());
    let (lab, receiver) = (prepared(Lab::new()), Receiver::start());
    let mut recorder = Recorder::of(pushing(
        &lab,
        &receiver.url,
        "--push-interval 100ms --spool-size 4K -o kept.data ./cued",
    ));
    recorder.cue("early 1");
    receiver.state().status = Some(0);
    let (mut seen, mut cued) = (std::collections::BTreeSet::new(), 0);
    wait_until("more have been made than fit", || {
        cued += u64::from(recorder.cue("late 1"));
        seen.extend(lab.sh("ls spool/*/").stdout.lines().map(str::to_owned));
        seen.len() > waiting(&lab) + 4
    });
    recorder.end().succeeds().says("dropped so far: the spool is full");
    assert!(lab.sh("cat spool/*/*.push | wc -c").stdout.trim().parse::<u64>().unwrap() <= 4096);
    assert_eq!(super::faults(&lab, "-i kept.data"), [1, cued]);

    receiver.state().status = Some(400);
    pushing(&lab, &receiver.url, "true").run().succeeds().says("dropped so far: it answers 400");
    assert_eq!(waiting(&lab), 0);
}

#[test]
fn a_wrong_url_or_credential_fails_before_the_command_runs() {
    need!(perf_events());
    let (lab, receiver) = (Lab::new(), Receiver::start());
    let (url, hangs_up) = (&receiver.url, Receiver::start());
    hangs_up.state().status = Some(1);
    receiver.state().authorization = Some("Bearer right".into());
    for (url, status, cause) in [
        (&**url, 125, "401 Unauthorized"),
        (&format!("{url}/elsewhere"), 125, "check the URL"),
        (&hangs_up.url, 125, "cannot reach"),
        (&url.replace("//", "//me:hunter2@"), 2, "PERFMON_PUSH_AUTH"),
        (&url.replace("http://", ""), 2, "needs a URL"),
    ] {
        let run = pushing(&lab, url, "touch ran").env("PERFMON_PUSH_AUTH", "hunter2").run();
        let said = run.exits(status).says(cause).stderr;
        assert!(!said.contains("hunter2") && !lab.path("ran").exists(), "{said}");
    }
    let environment = pushing(&lab, url, "env").env("PERFMON_PUSH_AUTH", "right").run();
    assert!(!environment.succeeds().stdout.contains("PERFMON_PUSH_AUTH"));
    pushing(&lab, url, "--label a-b=c true").run().exits(2).says("letters, digits");
}

#[test]
fn https_needs_a_certificate_that_is_trusted_and_for_that_host() {
    need!(perf_events(), tool("openssl"), tool("python3"));
    let (lab, receiver) = (Lab::new(), Receiver::start());
    lab.source("tls_proxy.py");
    lab.sh("new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        $new -subj /CN=authority -keyout authority.key -out authority.pem
        $new -subj /CN=server -CA authority.pem -CAkey authority.key -keyout server.key -out server.crt \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false
        cat server.key server.crt > server.pem");
    let mut proxy = lab.command("python3");
    proxy.args(["tls_proxy.py", receiver.url.rsplit(':').next().unwrap()]);
    let mut proxy =
        proxy.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(proxy.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let to = |host| pushing(&lab, &format!("https://{host}:{port}"), "true");
    to("127.0.0.1").run().exits(125).says("certificate");
    to("localhost").env("SSL_CERT_FILE", "authority.pem").run().exits(125).says("certificate");
    assert!(receiver.state().profiles.is_empty());
    to("127.0.0.1")
        .env("SSL_CERT_FILE", "authority.pem")
        .run()
        .succeeds()
        .says(" pushed, 0 dropped");
    assert!(!receiver.state().profiles.is_empty());
    proxy.wait().unwrap();
}
