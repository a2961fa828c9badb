//! Reads the machine formats of `perfmon report`.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Event {
    pub name: String,
    pub samples: u64,
    pub period: u64,
    pub off_cpu: Option<u64>,
    pub unsampled: u64,
    pub lost: u64,
    pub stacks: Option<BTreeMap<String, u64>>,
    pub rows: Vec<Row>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Row {
    pub symbol: String,
    pub dso: String,
    pub comm: String,
    pub tid: i64,
    pub samples: u64,
    #[serde(rename = "self")]
    pub own: u64,
    pub total: u64,
    pub off_cpu: Option<u64>,
    pub wait: Option<String>,
    pub waker: Option<String>,
    pub waits: Option<u64>,
    pub longest_wait: Option<u64>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Event {
    /// Of several binaries' functions of this name, the costliest.
    #[track_caller]
    pub fn row(&self, symbol: &str) -> &Row {
        let Some(row) =
            self.rows.iter().filter(|row| row.symbol == symbol).max_by_key(|row| row.total)
        else {
            panic!(
                "no {symbol} among {:?}",
                self.rows.iter().map(|row| &row.symbol).take(40).collect::<Vec<_>>()
            );
        };
        row
    }

    /// A function's total, as a percentage.
    #[track_caller]
    pub fn share(&self, symbol: &str) -> f64 {
        100.0 * self.row(symbol).total as f64 / self.period as f64
    }
}

pub fn events(json: &str) -> Vec<Event> {
    let mut document: serde_json::Value = serde_json::from_str(json).unwrap();
    assert_eq!(document["schema"], 1);
    serde_json::from_value(document["events"].take()).unwrap()
}

pub fn stacks(folded: &str) -> Vec<(Vec<String>, u64)> {
    let parse = |line: &str| {
        let (stack, weight) = line.rsplit_once(' ').unwrap();
        (stack.split(';').map(str::to_owned).collect(), weight.parse().unwrap())
    };
    folded.lines().map(parse).collect()
}
