//! A stand-in for Pyroscope on loopback, which holds requests to the rules of its push API.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Default)]
pub struct State {
    /// In place of the proper answer. 0 is to say nothing, and 1 to hang up.
    pub status: Option<u16>,
    pub authorization: Option<String>,
    pub tenant: Option<String>,
    pub profiles: Vec<(BTreeMap<String, String>, Vec<u8>)>,
    unanswered: Vec<TcpStream>,
}

pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Receiver {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, state) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<State>>::default());
        let shared = state.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|it| _ = serve(it, &shared))
        });
        Self { url, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let header = |name: &str| {
        let mut fields = head.iter().filter_map(|line| line.split_once(": "));
        fields.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    };
    let mut body = vec![0; header("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let mut state = state.lock().unwrap();
    state.tenant = header("x-scope-orgid");
    let status = match state.status {
        Some(0) => {
            state.unanswered.push(stream);
            return None;
        }
        Some(1) => return None,
        Some(status) => status,
        None if head[0] != "POST /push.v1.PusherService/Push HTTP/1.1" => 404,
        None if header("authorization") != state.authorization => 401,
        None if header("content-type")? != "application/proto" => 415,
        None if body.is_empty() => 400,
        None => {
            state.profiles.push(decode(&body));
            200
        }
    };
    // A careless server repeats what it was sent.
    let error = serde_json::json!({"code": "invalid_argument", "message": format!("no: {:?}", header("authorization"))});
    let (kind, body) =
        if status == 200 { ("proto", String::new()) } else { ("json", error.to_string()) };
    let head = format!(
        "content-type: application/{kind}\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    write!(stream, "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}").ok()
}

/// Every field of these messages has a length, and a number of 1 or 2.
fn fields(mut message: &[u8]) -> [Vec<&[u8]>; 2] {
    let mut all = [Vec::new(), Vec::new()];
    while let Some(&key) = message.split_off_first() {
        let number = [0x0a, 0x12].iter().position(|&it| it == key).expect("a known field");
        let length = prost::decode_length_delimiter(&mut message).unwrap();
        all[number].push(message.split_off(..length).unwrap());
    }
    all
}

fn decode(request: &[u8]) -> (BTreeMap<String, String>, Vec<u8>) {
    let [pairs, samples] = fields(fields(request)[0][0]);
    let mut labels = BTreeMap::new();
    for pair in pairs {
        let [name, value] = fields(pair).map(|it| String::from_utf8(it[0].into()).unwrap());
        assert!(name.chars().all(|it| it == '_' || it.is_ascii_alphanumeric()), "{name}");
        assert_eq!(labels.insert(name, value), None);
    }
    assert!(labels.contains_key("__name__") && labels.contains_key("service_name"));
    (labels, fields(samples[0])[0][0].into())
}
