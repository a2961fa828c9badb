//! Puts a script's frames among the native ones, each as the caller of the frame that runs it.

use super::interface::Runtime;
use crate::address_space::{ModuleKind, Spaces};
use crate::sample::{Frame, Language, MAX_FRAMES, Sample, ScriptCall, ScriptSite, StackEnd};
use crate::unwind::WalkedFrame;

/// V8 enters a function through two routines, which like its interpreter are in its binary.
const LEAST_GENERATED_FRAMES: usize = 3;

/// `native` are the frames that the sample's chain ends with.
pub fn add_script_frames(
    sample: &mut Sample,
    native: &[WalkedFrame],
    runtime: &dyn Runtime,
    spaces: &Spaces,
) {
    let Sample { chain, inspection, stamp, .. } = sample;
    let maps = spaces.maps(stamp.pid);
    let runs_scripts = |&index: &usize| {
        let address = native[index].address;
        let is_jit = maps.find(address).is_some_and(|place| {
            matches!(spaces.module(place.module).kind, ModuleKind::Jit { .. })
        });
        let lack_tables = native[index..]
            .iter()
            .take(LEAST_GENERATED_FRAMES)
            .take_while(|frame| frame.lacks_table)
            .count();
        runtime.runs_scripts_at(address, is_jit || lack_tables >= LEAST_GENERATED_FRAMES)
    };
    let evaluators = || (0..native.len()).filter(runs_scripts);
    let calls = inspection.as_ref().map_or(&[][..], |inspection| &inspection.calls);
    let is_whole = chain.end.is_some_and(|end| !end.is_truncated());
    let hosts = match calls.first() {
        Some(ScriptCall { anchor: 0, .. }) => {
            in_order(calls.len(), evaluators().collect(), native.len(), is_whole)
        }
        // A frame's record is its last two words. Anywhere else, it is what an earlier call has left.
        Some(first) if runtime.anchors_at_frame_pointers() => by_anchors(calls, native, is_whole)
            .filter(|hosts| {
                native.get(hosts[0] + 1).is_none_or(|caller| {
                    [0, first.anchor.wrapping_add(16)].contains(&caller.position)
                })
            }),
        Some(_) => by_anchors(calls, native, is_whole),
        None => None,
    };
    if hosts.is_some() && is_whole && runtime.anchors_at_frame_pointers() {
        chain.end = Some(StackEnd::Root);
    }
    let mut placed: Vec<(usize, ScriptSite)> = match hosts {
        Some(hosts) => hosts.into_iter().zip(calls.iter().map(|call| call.site)).collect(),
        None => (0..).zip(native).filter_map(|(host, frame)| Some((host, frame.site?))).collect(),
    };
    // A greenlet runs on top of the evaluators of the one that started it.
    if let Some(&(last, _)) = placed.last().filter(|_| runtime.language() == Language::Python) {
        placed.extend(
            evaluators()
                .find(|&host| host > last)
                .map(|host| (host, ScriptSite::unknown(Language::Python))),
        );
    }
    // A whole stack has every frame that the unwinder can tell of.
    if placed.is_empty() && (runtime.needs_inspection() || !is_whole) {
        placed.extend(
            evaluators().next().map(|host| (host, ScriptSite::unknown(runtime.language()))),
        );
    }
    let Some(first) = chain.frames.len().checked_sub(native.len()).filter(|_| !placed.is_empty())
    else {
        return;
    };
    let mut placed = placed.into_iter().peekable();
    for (index, frame) in chain.frames.split_off(first).into_iter().enumerate() {
        chain.frames.push(frame);
        chain.frames.extend(std::iter::from_fn(|| {
            Some(Frame::Script(placed.next_if(|(host, _)| *host <= index)?.1))
        }));
    }
    if chain.frames.len() > first + MAX_FRAMES {
        chain.frames.truncate(first + MAX_FRAMES);
        chain.end = Some(StackEnd::TooDeep);
    }
}

/// For each call, the native frame that holds its anchor. Those beyond a truncated stack go at its end.
fn by_anchors(calls: &[ScriptCall], native: &[WalkedFrame], is_whole: bool) -> Option<Vec<usize>> {
    let (mut host, last) = (0, native.len().checked_sub(1)?);
    let find = |call: &ScriptCall| {
        host +=
            native[host + 1..].iter().take_while(|caller| caller.position <= call.anchor).count();
        let is_beyond_root = is_whole && host == last && native[last].position != 0;
        (native[host].position <= call.anchor && !is_beyond_root).then_some(host)
    };
    calls.iter().map(find).collect()
}

/// The same where each call has an evaluator of its own.
fn in_order(
    calls: usize,
    mut evaluators: Vec<usize>,
    native: usize,
    is_whole: bool,
) -> Option<Vec<usize>> {
    // One that is just beginning or ending has no call.
    if is_whole && evaluators.len() == calls + 1 && evaluators[0] == 0 {
        evaluators.remove(0);
    }
    if is_whole && evaluators.len() < calls {
        return None;
    }
    evaluators.resize(calls, native.checked_sub(1)?);
    Some(evaluators)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_goes_with_the_frame_that_holds_its_anchor() {
        let native = [100, 200, 300, 400].map(|position| WalkedFrame::at(position, 0));
        let hosts = |anchors: &[u64], is_whole| {
            let site = ScriptSite::unknown(Language::Python);
            let calls = Vec::from_iter(anchors.iter().map(|&anchor| ScriptCall { site, anchor }));
            by_anchors(&calls, &native, is_whole)
        };
        assert_eq!(hosts(&[150, 150, 300], true), Some(vec![0, 0, 2]));
        assert_eq!(hosts(&[250, 900], false), Some(vec![1, 3]));
        assert_eq!(
            [hosts(&[50], false), hosts(&[250, 900], true), hosts(&[350, 150], true)],
            [None, None, None]
        );
    }
}
