//! The flame graphs in a real browser, under real clicks, drags and keys.

mod figures;

use crate::harness::chromium::{Chromium, Point};
use crate::harness::needs::{perf_events, tool};
use crate::harness::{Lab, Run, assert_near, wait_until};

const MARKUP: &str = "</script><img id>&\"";
const ROW_HEIGHT: f64 = 18.0;
const FIRST_FUNCTION: &str = "#functions tr";

/// `heavy`, `medium` and `light` take 60%, 30% and 10%, and the first is called [`MARKUP`].
fn recorded() -> Lab {
    let lab = Lab::new();
    let mut rename = lab.build("split", "").command("objcopy");
    rename.args(["--redefine-sym", &format!("heavy={MARKUP}"), "split"]).run().succeeds();
    lab.record("./split 300");
    lab.perfmon("report -o flame.html").run().succeeds();
    lab
}

/// Moves the pointer there, and reads the tooltip.
fn name_at(browser: &mut Chromium, across: f64, row: u32) -> (String, Point) {
    let point = browser.point("#flame", across, ROW_HEIGHT * (f64::from(row) + 0.5));
    browser.hover(point);
    (browser.text("#tooltip").lines().next().unwrap_or_default().into(), point)
}

fn leading_number(text: &str) -> f64 {
    text.split([' ', '%']).next().unwrap().replace(',', "").parse().unwrap()
}

fn samples(browser: &mut Chromium) -> u64 {
    leading_number(&browser.text("#summary")) as u64
}

#[test]
fn clicks_zoom_and_focus_and_escape_undoes_them() {
    need!(perf_events(), tool("chromium"));
    let lab = recorded();
    let mut browser = Chromium::start(&lab);
    browser.open("flame.html");
    let row = (0..10).find(|&row| name_at(&mut browser, 0.05, row).0 == MARKUP).unwrap();
    let (name, medium) = name_at(&mut browser, 0.75, row);
    assert_eq!(name, "medium");
    let share = leading_number(browser.text("#tooltip").lines().nth(1).unwrap());
    assert_near("its share", share, lab.report("")[0].share("medium"), 0.051);

    browser.click(medium);
    assert_eq!(name_at(&mut browser, 0.05, row).0, "medium");
    let address = browser.evaluate("location.hash");
    browser.press("Escape");
    assert_eq!(name_at(&mut browser, 0.05, row).0, MARKUP);
    browser.evaluate("history.back()");
    wait_until("the zoom is back", || name_at(&mut browser, 0.05, row).0 == "medium");
    browser.open(&format!("flame.html{}", address.as_str().unwrap()));
    assert_eq!(name_at(&mut browser, 0.05, row).0, "medium");

    // The hottest function is inlined into all three, which are then its callers.
    browser.open("flame.html#direction=callers");
    let hottest = browser.point(FIRST_FUNCTION, 0.5, 8.0);
    browser.click(hottest);
    assert!(browser.text("#focus").starts_with("All callers of mix"));
    assert_eq!(name_at(&mut browser, 0.5, 0).0, "mix");
    assert_eq!([0.05, 0.75].map(|across| name_at(&mut browser, across, 1).0), [MARKUP, "medium"]);
}

#[test]
fn typing_searches_and_dragging_chooses_a_range() {
    need!(perf_events(), tool("chromium"));
    let lab = recorded();
    let event = lab.report("").remove(0);
    let mut browser = Chromium::start(&lab);
    browser.open("flame.html#event=9&thread=x&range=7-2&focus=99999&zoom=99999");
    assert_eq!(samples(&mut browser), event.samples);

    browser.type_text("/^medium|^light");
    let both = event.share("medium") + event.share("light");
    assert_near("the matched share", leading_number(&browser.text("#matched")), both, 0.051);
    browser.press("Escape");
    assert_eq!(browser.text("#matched"), "");
    browser.type_text("/<img");
    assert!(browser.text(FIRST_FUNCTION).contains(MARKUP));
    assert_eq!(browser.evaluate("document.images.length"), 0);
    browser.press("Escape");

    let [from, to] = [0.6, 0.2].map(|across| browser.point("#timeline", across, 20.0));
    browser.drag(from, to);
    let range = browser.evaluate(
        "const slice = JSON.parse(document.getElementById('data').text).sliceNanoseconds;
         new URLSearchParams(location.hash.slice(1)).get('range').split('-').map(at => at * slice + 'ns').join('..')",
    );
    let within = lab.report(&format!("--time {}", range.as_str().unwrap()))[0].samples;
    assert!(within < event.samples);
    assert_eq!(samples(&mut browser), within);
    browser.click(from);
    assert_eq!(samples(&mut browser), event.samples);
}

#[test]
fn back_and_a_shared_address_give_the_same_search_order_and_theme() {
    need!(perf_events(), tool("chromium"));
    let lab = recorded();
    let mut browser = Chromium::start(&lab);
    let view = |browser: &mut Chromium| {
        ["#matched", "#functions", "#theme", "th:has([aria-pressed=true])"]
            .map(|it| browser.text(it))
    };
    browser.open("flame.html");
    let mut views = vec![view(&mut browser)];
    browser.type_text("/mi");
    views.push(view(&mut browser));
    for button in ["#by-total", "#theme"] {
        let point = browser.point(button, 0.5, 6.0);
        browser.click(point);
        assert!(!views.contains(&view(&mut browser)));
        views.push(view(&mut browser));
    }
    let (address, last) = (browser.evaluate("location.hash"), views.pop().unwrap());
    while let Some(earlier) = views.pop() {
        browser.evaluate("history.back()");
        wait_until("the earlier view is back", || view(&mut browser) == earlier);
    }
    browser.open(&format!("flame.html{}", address.as_str().unwrap()));
    assert_eq!(view(&mut browser), last);
}

#[test]
fn escape_and_reset_undo_the_same_and_take_the_tooltip_away() {
    need!(perf_events(), tool("chromium"));
    let lab = recorded();
    let mut browser = Chromium::start(&lab);
    let ways: [fn(&mut Chromium); 3] = [
        |browser| browser.press("Escape"),
        |browser| ["/", "Escape"].into_iter().for_each(|key| browser.press(key)),
        |browser| _ = browser.evaluate("document.getElementById('reset').click()"),
    ];
    for undo in ways {
        browser.open("flame.html#thread=0&range=1-200&search=m&sort=total");
        let first = browser.point(FIRST_FUNCTION, 0.5, 8.0);
        browser.click(first);
        assert_ne!(name_at(&mut browser, 0.5, 0).0, "");
        undo(&mut browser);
        assert_eq!(browser.evaluate("location.hash"), "#sort=total");
        assert_eq!(browser.text("#tooltip"), "");
    }
}

#[test]
fn the_keyboard_alone_zooms_picks_and_chooses_a_range() {
    need!(perf_events(), tool("chromium"));
    let lab = recorded();
    let mut browser = Chromium::start(&lab);
    let current = |browser: &mut Chromium| browser.text("#tooltip b");
    browser.open("flame.html");
    browser.tab_to("#flame");
    assert_eq!(current(&mut browser), "all");
    let arrives = (0..10).any(|_| {
        browser.press("ArrowDown");
        current(&mut browser) == MARKUP
    });
    assert!(arrives);
    ["ArrowRight", "Enter", "ArrowUp", "ArrowDown"].into_iter().for_each(|key| browser.press(key));
    assert_eq!(current(&mut browser), "medium");
    browser.press("p");
    assert!(browser.text("#focus").starts_with("All callees of medium"));
    browser.press("Escape");

    browser.tab_to(FIRST_FUNCTION);
    browser.press("ArrowDown");
    let name = browser.evaluate("document.activeElement.title.split('\\n')[0]");
    browser.press("Enter");
    assert!(name != "mix" && browser.text("#focus").contains(name.as_str().unwrap()));
    assert_eq!(browser.evaluate("document.activeElement.className"), "focused");
    browser.press("Escape");

    let all = samples(&mut browser);
    browser.tab_to("#from");
    browser.type_text("0.05");
    browser.press("Enter");
    assert!(samples(&mut browser) < all);
}

#[test]
fn a_narrow_window_cuts_no_source_line() {
    need!(perf_events(), tool("chromium"));
    let lab = Lab::new();
    let file = "a_source_file_with_a_rather_long_name.c";
    lab.source("split.c");
    lab.sh(&format!(
        "mv split.c {file}; cc -O2 -g -Dmix=a_function_with_a_long_name_as_well {file}"
    ));
    lab.record("./a.out 50");
    lab.perfmon("report -o flame.html").run().succeeds();
    let mut browser = Chromium::start(&lab);
    for width in [1000, 960, 700, 380] {
        browser.resize(width);
        browser.open("flame.html");
        assert!(browser.text("#functions span").starts_with(file));
        let fits =
            "[...document.querySelectorAll('td span')].every(it => it.getBoundingClientRect().right
            <= Math.min(innerWidth, it.parentElement.getBoundingClientRect().right))";
        assert_eq!(browser.evaluate(fits), true, "at {width}");
    }
}

#[test]
fn a_deep_stack_opens_at_its_hot_part() {
    need!(perf_events(), tool("chromium"));
    let lab = Lab::new();
    let source = r#"#include "spin.h"
        FRAME static void hot(void) { spin(200); }
        FRAME static void dive(int depth) { if (depth) dive(depth - 1); else hot(); AFTER_CALL(); }
        int main(void) { dive(300); }"#;
    std::fs::write(lab.path("dive.c"), source).unwrap();
    lab.source("spin.h");
    lab.sh("cc -O1 -g -o dive dive.c");
    lab.record("./dive");
    lab.perfmon("report -o flame.html").run().succeeds();
    let mut browser = Chromium::start(&lab);
    browser.open("flame.html");
    assert!((0..36).any(|row| name_at(&mut browser, 0.3, row).0 == "hot"));
    browser.tab_to("#flame");
    browser.press("ArrowUp");
    assert_eq!(browser.text("#tooltip b"), "hot");
}

#[test]
fn waits_are_searched_by_marker_and_by_cause() {
    need!(perf_events(), tool("chromium"));
    let lab = Lab::new();
    lab.build("split", "");
    lab.perfmon("record --wall sh -c").arg("./split 100; exec sleep 0.2").run().succeeds();
    lab.perfmon("report -o flame.html").run().succeeds();
    let whole = lab.report("")[0].period as f64;
    let share = |filter: &str| 100.0 * lab.report(filter)[0].period as f64 / whole;
    let mut browser = Chromium::start(&lab);
    browser.open("flame.html");
    browser.type_text("/[waiting]");
    let waiting = leading_number(&browser.text("#matched"));
    assert!(waiting < 100.0);
    assert_near("the waiting share", waiting, share("--focus [waiting]"), 0.051);
    browser.press("Escape");
    browser.type_text("/^child");
    let matched = browser.text("#matched");
    let by_cause = matched.split("; ").find(|part| part.ends_with("cause of a wait")).unwrap();
    assert_near(&matched, leading_number(by_cause), share("--wait ^child"), 0.051);
}

#[test]
fn the_page_has_nothing_that_the_filters_dropped() {
    need!(perf_events());
    let lab = recorded();
    let page = lab.perfmon("report --format html --ignore medium").run().succeeds().stdout;
    assert!(page.contains(r#""name":"light""#) && !page.contains(r#""name":"medium""#));
}

#[test]
fn the_picture_is_well_formed_and_its_widths_are_the_shares() {
    need!(perf_events(), tool("chromium"));
    let lab = recorded();
    lab.perfmon("report -o flame.svg").run().succeeds();
    let mut browser = Chromium::start(&lab);
    browser.open("flame.svg");
    assert_eq!(browser.evaluate("document.querySelector('parsererror')"), serde_json::Value::Null);
    let widths = browser.evaluate(
        "Object.fromEntries([...document.querySelectorAll('g')].map(frame =>
             [frame.firstChild.textContent.split('\\n')[0], frame.children[1].getBBox().width]))",
    );
    let event = lab.report("").remove(0);
    for name in [MARKUP, "medium"] {
        assert_near(name, widths[name].as_f64().unwrap() / 11.8, event.share(name), 0.1);
    }
}
