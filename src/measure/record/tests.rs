//! `record` and then `report` must give the profile that `top` gives of the same records.

use std::collections::BTreeMap;

use super::naming::Unnamed;
use super::piece::Piece;
use crate::backend::SwitchTracking;
use crate::binary::Search;
use crate::bytes::ByteOrder;
use crate::perf_data::appendix::Appendix;
use crate::perf_data::writer::{Description, Target, Writer};
use crate::profile::build::{self, Grain, Input, Live, LoadOptions, name_cache};
use crate::profile::{Cost, Filter, Profile};
use crate::resolve::Resolver;
use crate::sample::attr::{Attr, field, kind};
use crate::sample::{
    CallChain, EventDescription, Frame, Mapping, Progress, Record, Run, Sample, Sideband, Stamp,
};
use crate::scope::Scope;
use crate::scope::Subject;

const PERIOD: u64 = 1_000_000;
/// Above any that the kernel gives out.
const PID: i32 = 1 << 23;

/// A thread that runs and waits in turn, and has a sample for only some of its periods.
fn records() -> Vec<Record> {
    let (mut random, mut time) = (fastrand::Rng::with_seed(1), PERIOD);
    let at = |time, event| Stamp { event, pid: PID, tid: PID, time, cpu: Some(0) };
    let code =
        Mapping { length: 0x1000, executable: true, path: b"/absent".into(), ..Mapping::default() };
    let start = [
        Sideband::Progress(Progress::Enabled(true)),
        Sideband::Comm { name: b"worker".into(), exec: true },
        Sideband::Mapping(code),
    ];
    let mut records = Vec::from(start.map(|it| Record::Sideband(at(time, 0), it)));
    for _ in 0..200 {
        time += random.u64(PERIOD..3 * PERIOD);
        for event in [0, 1] {
            let frames = (0..3).map(|_| Frame::User(random.u64(1..4) << 8)).collect();
            let chain = CallChain { frames, has_callers: true, end: None };
            let sample =
                Sample { stamp: at(time, event), period: PERIOD, chain, ..Sample::default() };
            records.push(Record::Sample(Box::new(sample)));
        }
        let switch = Sideband::SwitchOut { preempted: random.bool() };
        records.push(Record::Sideband(at(time, 0), switch));
        time += random.u64(..5 * PERIOD);
        records.push(Record::Sideband(at(time, 0), Sideband::SwitchIn));
    }
    let end = [Sideband::Exit, Sideband::Progress(Progress::RunEnded)];
    records.extend(end.map(|it| Record::Sideband(at(time, 0), it)));
    records
}

/// By the thread's name and the functions, outermost first.
fn costs(profile: &Profile) -> BTreeMap<Vec<&str>, Cost> {
    let mut costs: BTreeMap<_, Cost> = BTreeMap::new();
    for bucket in &profile.buckets {
        let frames = profile.locations_of(bucket.key.stack).flat_map(|it| profile.frames(it));
        let mut names: Vec<_> = frames.map(|frame| profile.string(frame.function)).collect();
        names.push(&profile.labels[bucket.key.labels as usize].comm);
        names.reverse();
        *costs.entry(names).or_default() += bucket.cost;
    }
    costs
}

#[test]
fn a_recording_and_a_live_profile_agree_on_samples_waits_and_unsampled_time() {
    let attr =
        Attr { period: PERIOD, sample_type: field::CALLCHAIN, ..Attr::new(kind::SOFTWARE, 0) };
    let events = vec![EventDescription { name: "wall-clock".into(), attr, follows_leader: false }];
    let tracking = SwitchTracking {
        scope: Scope::default(),
        has_clock_per_thread: true,
        follows_waits: true,
        samples_switches: true,
        woken_thread_offset: None,
    };
    let resolver =
        || Resolver::live(&events, Some(tracking.clone()), Search::default(), &Subject::Command);
    let options = LoadOptions {
        search: Search::default(),
        keeps_inferred_frames: true,
        filter: Filter::default(),
        grain: Grain::Stacks,
        ..LoadOptions::default()
    };

    let mut live = Live::new(resolver(), events.clone(), &options);
    live.add(&mut records()).unwrap();
    let shown = live.take_profile(Run::default()).unwrap();

    let file = tempfile::NamedTempFile::new().unwrap();
    let (host, now) = (crate::host::describe(), crate::host::clocks());
    let description = Description {
        order: ByteOrder::NATIVE,
        host,
        events: events.clone(),
        compress: true,
        tracepoints: None,
    };
    let writer = Writer::new(Target::File(file.reopen().unwrap()), &description.into(), now);
    let (mut piece, mut resolver) = (Piece::new(writer.unwrap(), now, None), resolver());
    resolver.resolve(&mut records(), &mut piece).unwrap();
    let appendix = Some(Appendix::default());
    let unnamed =
        Unnamed::new(piece.writer, piece.contents, now, appendix, &mut resolver.processes);
    unnamed.finish(name_cache::look_up).unwrap();
    let input = Input::Recording { name: "recording".into(), file: file.reopen().unwrap() };
    let reported = build::load(vec![input], &options).unwrap();

    let (shown, reported) = (costs(&shown), costs(&reported));
    assert_eq!(shown, reported);
    for (leaf, depth) in
        [("absent+0x100", 4), ("[waiting]", 5), ("[preempted]", 5), ("[unsampled]", 2)]
    {
        let is_such = |names: &Vec<&str>| names.len() == depth && names[depth - 1] == leaf;
        assert!(shown.keys().any(is_such), "no {leaf} in {shown:?}");
    }
}
