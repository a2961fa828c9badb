//! Headless Chromium, driven by its DevTools protocol over a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{Lab, needs, wait_until};

/// Chromium wants the pipes as descriptors 3 and 4.
const LAUNCH: &str = r#"exec chromium --headless --remote-debugging-pipe --window-size=1400,900 \
    --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
    --disable-sync --user-data-dir="$PWD/browser" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;

pub type Point = [f64; 2];

pub struct Chromium<'l> {
    lab: &'l Lab,
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
}

impl<'l> Chromium<'l> {
    pub fn start(lab: &'l Lab) -> Self {
        let mut launch = lab.command("sh");
        launch.args(["-c", LAUNCH, "sh"]).args(needs::is_root().then_some("--no-sandbox"));
        let mut process = launch.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { lab, process, replies, session: None, calls: 0 };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser
    }

    /// An exception in the page fails the test.
    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.process.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium has gone");
            let mut reply: Value = serde_json::from_slice(&bytes).unwrap();
            let has_failed =
                reply["method"] == "Runtime.exceptionThrown" || !reply["error"].is_null();
            assert!(!has_failed, "{method}: {reply}");
            if reply["id"] == self.calls {
                return reply["result"].take();
            }
        }
    }

    /// Loads a file of the lab afresh. `address` may have a fragment.
    pub fn open(&mut self, address: &str) {
        for url in ["about:blank".into(), format!("file://{}", self.lab.path(address).display())] {
            self.call("Page.navigate", json!({"url": url}));
        }
        let is_loaded = "location.protocol == 'file:' && document.readyState == 'complete'";
        wait_until("the page has loaded", || self.evaluate(is_loaded) == true);
        self.settle();
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let request = json!({"expression": expression, "returnByValue": true});
        let mut reply = self.call("Runtime.evaluate", request);
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// Empty if it is hidden.
    pub fn text(&mut self, selector: &str) -> String {
        let read =
            format!("(it => it.hidden ? '' : it.innerText)(document.querySelector('{selector}'))");
        self.evaluate(&read).as_str().unwrap().to_owned()
    }

    /// `across` is a fraction of the element's width, and `down` is in pixels.
    pub fn point(&mut self, selector: &str, across: f64, down: f64) -> Point {
        let find = format!(
            "(it => [it.left + {across} * it.width, it.top + {down}])\
             (document.querySelector('{selector}').getBoundingClientRect())"
        );
        serde_json::from_value(self.evaluate(&find)).unwrap()
    }

    fn mouse(&mut self, kind: &str, [x, y]: Point, button: &str) {
        let held = u8::from(button == "left" && kind != "mouseReleased");
        let event = json!({"type": kind, "x": x, "y": y, "button": button, "buttons": held, "clickCount": 1});
        self.call("Input.dispatchMouseEvent", event);
    }

    pub fn hover(&mut self, point: Point) {
        self.mouse("mouseMoved", point, "none");
    }

    pub fn drag(&mut self, from: Point, to: Point) {
        self.mouse("mousePressed", from, "left");
        self.mouse("mouseMoved", to, "left");
        self.mouse("mouseReleased", to, "left");
        self.settle();
    }

    pub fn click(&mut self, point: Point) {
        self.drag(point, point);
    }

    /// A character, or a name such as "Escape".
    pub fn press(&mut self, key: &str) {
        // The browser's own handling of a key goes by its code.
        let (text, code) = match key {
            "Tab" => ("", 9),
            "Enter" => ("\r", 13),
            "ArrowUp" => ("", 38),
            "ArrowDown" => ("", 40),
            _ => (if key.chars().count() == 1 { key } else { "" }, 0),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event =
                json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Presses Tab until the keys go to that element.
    pub fn tab_to(&mut self, selector: &str) {
        let is_there = format!("document.activeElement.matches('{selector}')");
        let arrives = (0..40).any(|_| {
            self.press("Tab");
            self.evaluate(&is_there) == true
        });
        assert!(arrives, "Tab does not reach {selector}");
    }

    pub fn resize(&mut self, width: u32) {
        let size = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    /// Waits for the page to have drawn what scrolling, resizing or Back have changed.
    pub fn settle(&mut self) {
        let frames =
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))";
        self.call("Runtime.evaluate", json!({"expression": frames, "awaitPromise": true}));
    }

    pub fn type_text(&mut self, text: &str) {
        text.chars().for_each(|key| self.press(&key.to_string()));
    }
}

impl Drop for Chromium<'_> {
    /// Waiting closes its pipe, at which it quits.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
