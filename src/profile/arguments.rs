//! Shortens the arguments of processes to what tells those of one name apart.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Labels, Profile};

/// Arguments of up to this length are not shortened.
const SHORT_BYTES: usize = 40;

/// A compiler's many options would crowd its file out of a table. The words that all the processes of
/// one name share become `ellipsis`.
pub fn keep_differences(profile: &mut Profile, ellipsis: &str) {
    let old = &profile.labels;
    let distinct = old.iter().filter_map(|it| Some((&*it.process, it.arguments.as_deref()?)));
    // How many distinct lists of arguments each name has, and how many of them have each word.
    let (mut lists, mut holders) = (HashMap::<_, u32>::default(), HashMap::<_, u32>::default());
    for (name, arguments) in distinct.collect::<HashSet<_>>() {
        *lists.entry(name).or_default() += 1;
        for word in arguments.split(' ').collect::<HashSet<_>>() {
            *holders.entry((name, word)).or_default() += 1;
        }
    }
    let shortened = |name: &str, arguments: &Arc<str>| {
        let is_shared = |word| holders[&(name, word)] == lists[name];
        let words = arguments.split(' ').map(|word| if is_shared(word) { ellipsis } else { word });
        let mut words: Vec<_> = words.collect();
        words.dedup_by(|one, other| one == other && *one == ellipsis);
        let stays = arguments.len() <= SHORT_BYTES || words == [ellipsis];
        if stays { arguments.clone() } else { words.join(" ").into() }
    };
    let new = old.iter().map(|labels| {
        let arguments = labels.arguments.as_ref().map(|it| shortened(&labels.process, it));
        Labels { arguments, ..labels.clone() }
    });
    profile.relabel(new.collect());
}
