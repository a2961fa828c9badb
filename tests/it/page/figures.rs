//! The page's figures are the command line's, for generated programs with recursion and two events.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use serde_json::Value;

use super::leading_number;
use crate::harness::chromium::Chromium;
use crate::harness::needs::{perf_events, tool};
use crate::harness::{Event, Lab, Run, assert_near};

const EVENTS: [&str; 2] = ["cpu-clock", "page-faults"];
const DECLARATIONS: &str = "
    namespace app { struct Index { void find(int); void Find(long); }; }
    template <class T> struct Map { void at(T); };
    struct Cursor { void operator++(int); void operator()(int); void operator[](int); };";
/// Each as it is defined, as it is called, and as it is shown.
const FUNCTIONS: [[&str; 3]; 7] = [
    ["void app::Index::find(int n)", "app::Index().find", "app::Index::find(int)"],
    ["void app::Index::Find(long n)", "app::Index().Find", "app::Index::Find(long)"],
    ["template <> void Map<int>::at(int n)", "Map<int>().at", "Map<int>::at(int)"],
    ["void Cursor::operator++(int n)", "Cursor().operator++", "Cursor::operator++(int)"],
    ["void Cursor::operator()(int n)", "Cursor()", "Cursor::operator()(int)"],
    ["void Cursor::operator[](int n)", "Cursor().operator[]", "Cursor::operator[](int)"],
    ["void first_phase(int n)", "first_phase", "first_phase(int)"],
];
const SEARCHES: [&str; 24] = [
    "[[:punct:]]at",
    "main()",
    "find",
    "Find",
    "(?i)FIND",
    "(",
    "[",
    "{",
    "find(int)",
    "Map::at",
    "Map<…>::at(…) (inlined)",
    "operator++",
    "operator()",
    "operator[]",
    "Cursor::operator[](int)",
    "^app::.*\\(long\\)$|Map<",
    "\\Afirst",
    "\\<at\\>",
    "[[:upper:]]ind",
    "[]]",
    "f(?=ind)",
    "[unsampled]",
    "[truncated]",
    "run",
];

/// Every line costs time or page faults. Each function calls itself and another, and only the start
/// of the run has `first_phase`.
fn program(random: &mut Rng) -> String {
    let mut text = format!("#include <sys/mman.h>\nstatic volatile long sink;{DECLARATIONS}\n");
    text += "template <> void Map<int>::at(int);\n";
    for [definition, own, _] in FUNCTIONS {
        writeln!(text, "{definition} {{").unwrap();
        for _ in 0..3 {
            let (steps, pages) = (20_000 * (1 + random.usize(..9)), 1 + random.usize(..9));
            writeln!(text, "for (int i = 0; i < {steps}; i++) sink = sink + i;").unwrap();
            writeln!(
                text,
                "{{ char *p = (char *)mmap(0, 1 << 16, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \
                for (int i = 0; i < {pages}; i++) p[i << 12] = 1; munmap(p, 1 << 16); }}"
            )
            .unwrap();
        }
        let other = FUNCTIONS[random.usize(..6)][1];
        writeln!(text, "if (n > 1) {own}(n - 2);\nif (n > 0) {other}(n - 1);\n}}").unwrap();
    }
    text += "int main() { first_phase(3); for (int round = 0; round < 3; round++) {";
    FUNCTIONS[..6].iter().for_each(|[_, call, _]| writeln!(text, "{call}(5);").unwrap());
    text + "} }"
}

fn recorded(random: &mut Rng) -> Lab {
    let lab = Lab::new();
    std::fs::write(lab.path("made.cpp"), program(random)).unwrap();
    lab.sh("c++ -O0 -g -o made made.cpp");
    lab.perfmon("record -e cpu-clock/period=200000/ -e page-faults/period=3/ ./made")
        .run()
        .succeeds();
    lab.perfmon("report -o flame.html").run().succeeds();
    lab
}

/// The choices of a reader, for both the page and the command line.
struct Question {
    event: usize,
    range: Option<[u64; 2]>,
    focus: Option<&'static str>,
}

struct Page<'l> {
    lab: &'l Lab,
    browser: Chromium<'l>,
    data: Value,
}

impl<'l> Page<'l> {
    fn new(lab: &'l Lab) -> Self {
        let mut browser = Chromium::start(lab);
        browser.open("flame.html");
        let data = browser.evaluate("JSON.parse(document.getElementById('data').text)");
        Self { lab, browser, data }
    }

    fn slices(&self) -> u64 {
        let batches = self.data["batches"].as_array().unwrap().iter();
        1 + batches.map(|batch| batch["slice"].as_u64().unwrap()).max().unwrap()
    }

    /// Opens the page at the question, and returns the arguments of `report` that ask the same.
    fn ask(&mut self, question: &Question, more: &str) -> Vec<String> {
        let name = self.data["events"][question.event]["name"].as_str().unwrap();
        assert!(name.starts_with(EVENTS[question.event]));
        let (mut address, mut arguments) =
            (format!("event={}{more}", question.event), vec![format!("--event={name}")]);
        if let Some([from, to]) = question.range {
            let slice = self.data["sliceNanoseconds"].as_u64().unwrap();
            write!(address, "&range={from}-{to}").unwrap();
            arguments.push(format!("--time={}ns..{}ns", from * slice, to * slice));
        }
        if let Some(name) = question.focus {
            let mut functions = self.data["functions"].as_array().unwrap().iter();
            write!(address, "&focus={}", functions.position(|it| it["name"] == name).unwrap())
                .unwrap();
            arguments.push(format!("--focus={name}"));
        }
        self.browser.open(&format!("flame.html#{address}"));
        arguments
    }

    fn report(&self, arguments: &[String]) -> Event {
        let json = self.lab.perfmon("report --json").args(arguments).run().succeeds().stdout;
        let mut document: Value = serde_json::from_str(&json).unwrap();
        serde_json::from_value(document["events"][0].take()).unwrap()
    }

    fn search(&mut self, text: &str) -> String {
        let text = Value::from(text);
        self.browser.evaluate(&format!(
            "(it => (it.value = {text}, it.oninput()))(document.getElementById('search'))"
        ));
        self.browser.text("#matched")
    }
}

#[track_caller]
fn assert_share(what: &str, shown: &str, part: u64, whole: u64) {
    let is_none = shown == "-" || shown.starts_with("No function");
    let shown = if is_none || shown.starts_with('<') { 0.0 } else { leading_number(shown) };
    assert_near(what, shown, 100.0 * part as f64 / whole as f64, 0.051);
}

#[test]
fn the_table_is_the_reports_for_any_event_range_and_function() {
    need!(perf_events(), tool("chromium"), tool("c++"));
    for seed in 1..=3 {
        let random = &mut Rng::with_seed(seed);
        let lab = recorded(random);
        let mut page = Page::new(&lab);
        for turn in 0..8 {
            let from = 1 + random.usize(..page.slices() as usize / 2) as u64;
            let question = Question {
                event: turn & 1,
                range: (turn & 2 > 0).then_some([from, from + page.slices() / 3]),
                focus: (turn & 4 > 0).then_some(FUNCTIONS[random.usize(..6)][2]),
            };
            let arguments = page.ask(&question, "&sort=total");
            let event = page.report(&arguments);
            assert_eq!(super::samples(&mut page.browser), event.samples, "{arguments:?}");
            let rows = page.browser.evaluate(
                "[...document.querySelectorAll('#functions tr')].map(row =>
                    [row.cells[0].innerText, row.cells[1].innerText, ...row.title.split('\\n')])",
            );
            let rows: Vec<Vec<String>> = serde_json::from_value(rows).unwrap();
            let functions = rows.iter().filter(|row| row[2] != "[truncated]").count();
            assert!(rows.len() == 100 || functions == event.rows.len(), "{arguments:?}");
            for shown in rows.iter().filter(|row| row.last().unwrap() == "made") {
                let (row, what) = (event.row(&shown[2]), format!("{shown:?} by {arguments:?}"));
                assert_share(&what, &shown[0], row.own, event.period);
                assert_share(&what, &shown[1], row.total, event.period);
                assert!(
                    row.line.is_none_or(|line| shown[3] == format!("made.cpp:{line}")),
                    "{what}: {row:?}"
                );
            }

            // Within a picked function, a search gives the Total of what it matches.
            for row in
                event.rows.iter().filter(|row| FUNCTIONS.iter().any(|it| it[2] == row.symbol))
            {
                assert_share(&row.symbol, &page.search(&row.symbol), row.total, event.period);
            }
        }
    }
}

#[test]
fn the_hottest_line_is_that_of_each_event_in_the_terminal_too() {
    need!(perf_events(), tool("c++"));
    let lab = recorded(&mut Rng::with_seed(1));
    let source = std::fs::read_to_string(lab.path("made.cpp")).unwrap();
    for (event, sign) in lab.report("").iter().zip(["sink = sink + i", "mmap"]) {
        for [.., name] in &FUNCTIONS[..6] {
            let line = source.lines().nth(event.row(name).line.unwrap() as usize - 1).unwrap();
            assert!(line.contains(sign), "{name} in {}: {line}", event.name);
        }
    }
}

#[test]
fn a_search_has_the_share_that_focus_keeps() {
    need!(perf_events(), tool("chromium"), tool("c++"));
    let lab = recorded(&mut Rng::with_seed(4));
    let (mut page, whole) = (Page::new(&lab), lab.report("").remove(0));
    for text in SEARCHES {
        let kept = page.report(&[format!("--focus={text}")]).period;
        assert_share(text, &page.search(text), kept, whole.period);
    }
    assert!(page.search("(").contains("not a valid regular expression"));
    for [.., name] in FUNCTIONS {
        assert_share(name, &page.search(name), whole.row(name).total, whole.period);
    }
}

#[test]
fn a_recursive_function_has_all_its_callers_and_its_own_self_cost() {
    need!(perf_events(), tool("chromium"), tool("c++"));
    let lab = recorded(&mut Rng::with_seed(5));
    let mut page = Page::new(&lab);
    for [.., name] in &FUNCTIONS[..6] {
        let question = Question { event: 1, range: None, focus: Some(name) };
        let arguments = page.ask(&question, "&direction=callers");
        let event = page.report(&arguments);
        let mut callers = BTreeMap::<_, u64>::new();
        for (stack, weight) in lab.stacks(&arguments.join(" ")) {
            let innermost = stack.iter().rposition(|frame| frame == name).unwrap();
            *callers.entry(stack[innermost - 1].clone()).or_default() += weight;
        }
        assert!(callers.contains_key(*name) && callers.contains_key("main"));

        page.browser.tab_to("#flame");
        let root = page.browser.text("#tooltip div");
        assert_share(&root, root.split_once("self ").unwrap().1, event.row(name).own, event.period);
        page.browser.press("ArrowDown");
        // The others are too narrow to draw.
        callers.retain(|_, weight| *weight * 500 > event.period);
        while !callers.is_empty() {
            let caller = page.browser.text("#tooltip b");
            let weight = callers.remove(&caller).unwrap();
            assert_share(&caller, &page.browser.text("#tooltip div"), weight, event.period);
            page.browser.press("ArrowRight");
        }
    }
}

#[test]
fn a_range_in_which_the_picked_function_has_no_samples_says_so() {
    need!(perf_events(), tool("chromium"), tool("c++"));
    let lab = recorded(&mut Rng::with_seed(6));
    let mut page = Page::new(&lab);
    let range = Some([page.slices() - 2, page.slices()]);
    page.ask(&Question { event: 1, range, focus: Some(FUNCTIONS[6][2]) }, "");
    assert!(
        page.browser.text("#empty").starts_with("first_phase(int) has no samples of page-faults")
    );
    assert_eq!(super::name_at(&mut page.browser, 0.5, 0).0, "");
}
