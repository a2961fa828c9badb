//! Imports run one way, in the order of the table in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The modules in the table's first column, from the top.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Under `src/`")).skip(2);
    let cells = table.map_while(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(String::from).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// Without their tests, which may use any layer.
fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    match (path.file_stem().unwrap() == "tests", path.extension()) {
        (false, None) => entries(path).flat_map(|entry| sources(&entry)).collect(),
        (false, Some(extension)) if extension == "rs" => {
            let text = fs::read_to_string(path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            vec![(path.to_owned(), code.to_owned())]
        }
        _ => Vec::new(),
    }
}

#[test]
fn a_module_imports_only_those_below_it_and_clap_stays_on_top() {
    let layers = layers();
    let depth = |module: &str| layers.iter().position(|layer| layer == module);
    let import = Regex::new(r"\bcrate::(\{[^;]*|\w+)").unwrap();
    for module in entries(&Path::new(ROOT).join("src")) {
        let name = module.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&name) {
            continue;
        }
        let own = depth(name).unwrap_or_else(|| panic!("docs/architecture.md lacks {name}"));
        for (path, code) in sources(&module) {
            assert!(Some(own) <= depth("cli") || !code.contains("clap::"), "{path:?} uses clap");
            for found in import.captures_iter(&code) {
                let paths = found[1].split(['{', ',', '}']);
                for used in paths.filter_map(|path| path.trim().split("::").next()) {
                    assert!(depth(used).is_none_or(|depth| depth >= own), "{path:?} uses {used}");
                }
            }
        }
    }
}

/// For each file or folder in `folder`, those of its siblings that it uses. What a file takes from
/// the folder's own `mod.rs` is a use of that.
fn uses_within(folder: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let stem = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let siblings: BTreeSet<_> = entries(folder).map(|path| stem(&path)).collect();
    let own_path = folder.strip_prefix(Path::new(ROOT).join("src")).unwrap().to_str().unwrap();
    let uses_of = |entry: PathBuf| {
        if stem(&entry) == "mod" {
            return siblings.iter().filter(|name| *name != "mod").cloned().collect();
        }
        let mut used = BTreeSet::new();
        for (path, code) in sources(&entry) {
            let depth = path.strip_prefix(folder).unwrap().components().count();
            let upwards = "super::".repeat(depth - usize::from(path.ends_with("mod.rs")));
            let absolute = format!("crate::{}::", own_path.replace('/', "::"));
            let import = Regex::new(&format!(r"[^:`](?:{upwards}|{absolute})(\{{[^;]*|\w+)"));
            for found in import.unwrap().captures_iter(&code) {
                let names = found[1].split(['{', ',', '}']).map(str::trim);
                used.extend(names.filter(|name| !["", "super"].contains(name)).map(|name| {
                    if siblings.contains(name) { name.to_owned() } else { "mod".into() }
                }));
            }
        }
        used.remove(&stem(&entry));
        used
    };
    entries(folder).map(|entry| (stem(&entry), uses_of(entry))).collect()
}

#[test]
fn the_files_on_a_samples_path_import_in_no_circle() {
    for folder in
        ["sample", "perf_data", "unwind", "symbols", "symbols/dwarf", "resolve", "measure"]
    {
        let mut uses = uses_within(&Path::new(ROOT).join("src").join(folder));
        let is_leaf =
            |all: &BTreeMap<_, _>, used: &BTreeSet<_>| !used.iter().any(|it| all.contains_key(it));
        while let Some(leaf) =
            uses.iter().find(|(_, used)| is_leaf(&uses, used)).map(|it| it.0.clone())
        {
            uses.remove(&leaf);
        }
        assert!(uses.is_empty(), "in {folder}, these are in a circle or use one: {uses:?}");
    }
}
