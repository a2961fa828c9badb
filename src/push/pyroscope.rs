//! Pyroscope's push API: `push.v1.PusherService`, as the Connect protocol carries it over HTTP.

use std::io::Read;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use ureq::http::{HeaderValue, Uri};
use ureq::tls::{RootCerts, TlsConfig};

use crate::usage::bad_usage;

const PATH: &str = "/push.v1.PusherService/Push";
const CONTENT_TYPE: &str = "application/proto";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: u64 = 4096;
const MAX_QUOTED_CHARACTERS: usize = 200;

#[derive(Message)]
struct PushRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<RawProfileSeries>,
}

#[derive(Message)]
struct RawProfileSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<LabelPair>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<RawSample>,
}

#[derive(Message)]
struct LabelPair {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct RawSample {
    #[prost(bytes = "vec", tag = "1")]
    raw_profile: Vec<u8>,
}

pub fn request(labels: impl IntoIterator<Item = (String, String)>, pprof: Vec<u8>) -> Vec<u8> {
    let labels = labels.into_iter().map(|(name, value)| LabelPair { name, value }).collect();
    let series = RawProfileSeries { labels, samples: vec![RawSample { raw_profile: pprof }] };
    PushRequest { series: vec![series] }.encode_to_vec()
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// Nothing answered: the server is down, or the URL is wrong.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Busy(String),
    /// No request will succeed until someone changes something.
    #[error("{0}")]
    Misconfigured(String),
    /// The server will never take this profile, as when it is too old or too large.
    #[error("{0}")]
    Rejected(String),
}

pub struct Server {
    agent: ureq::Agent,
    pub url: String,
    pub tenant: Option<String>,
    authorization: Option<HeaderValue>,
    /// What must not be quoted, should the server repeat it.
    secrets: Vec<String>,
}

impl Server {
    /// `credential` is `USER:PASSWORD` or a token. No error quotes it, nor a URL that might hold one.
    pub fn new(url: &str, credential: Option<&str>, tenant: Option<String>) -> Result<Self> {
        if url.contains(['@', '?', '#']) {
            bad_usage!(
                "the URL of --push must not contain a user, password or query, since anyone can \
                 read a command line; put the credential in PERFMON_PUSH_AUTH, or in a file for \
                 --push-auth"
            );
        }
        let base =
            url.trim().trim_end_matches('/').trim_end_matches(PATH).trim_end_matches("/ingest");
        let uri = base.parse::<Uri>().unwrap_or_default();
        let (Some(scheme @ ("http" | "https")), Some(host)) = (uri.scheme_str(), uri.host()) else {
            bad_usage!(
                "--push needs a URL such as http://localhost:4040 or https://profiles.example.com"
            )
        };
        let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
        let is_local = host == "localhost" || address.is_ok_and(|it| it.is_loopback());
        if credential.is_some() && scheme == "http" && !is_local {
            bad_usage!(
                "the credential would cross the network in the clear; give --push an https URL"
            );
        }
        let (mut secrets, mut authorization) = (Vec::new(), None);
        if let Some(credential) = credential {
            let (kind, sent, secret) = match credential.split_once(':') {
                Some((_, password)) => ("Basic", BASE64_STANDARD.encode(credential), password),
                None => ("Bearer", credential.into(), credential),
            };
            let value = HeaderValue::try_from(format!("{kind} {sent}")).ok();
            if value.is_none() || credential.contains('\n') {
                bad_usage!("the credential must be one line, with USER:PASSWORD or a token");
            }
            (authorization, secrets) = (value, vec![sent, secret.into()]);
            secrets.retain(|secret| !secret.is_empty());
        }
        if tenant.as_ref().is_some_and(|it| HeaderValue::try_from(it).is_err()) {
            bad_usage!("PERFMON_PUSH_TENANT must be one line of plain text");
        }
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("perfmon/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        let config = if is_local { config.proxy(None) } else { config };
        Ok(Self { agent: config.build().into(), url: base.into(), tenant, authorization, secrets })
    }

    /// Sends a request with no profile, which the server may take or call invalid.
    pub fn check_connection(&self) -> Result<(), Failure> {
        match self.post(&[], CONNECT_TIMEOUT) {
            Err(Failure::Rejected(_)) => Ok(()),
            other => other,
        }
    }

    pub fn send(&self, request: &[u8]) -> Result<(), Failure> {
        self.post(request, TIMEOUT)
    }

    fn post(&self, body: &[u8], timeout: Duration) -> Result<(), Failure> {
        let request = self.agent.post(format!("{}{PATH}", self.url));
        let mut request =
            request.config().timeout_global(Some(timeout)).build().content_type(CONTENT_TYPE);
        if let Some(value) = &self.authorization {
            request = request.header("Authorization", value);
        }
        if let Some(tenant) = &self.tenant {
            request = request.header("X-Scope-OrgID", tenant);
        }
        let mut response = request.send(body).map_err(|error| match error {
            ureq::Error::Timeout(ureq::Timeout::Global) => {
                Failure::Busy("it did not answer in time".into())
            }
            ureq::Error::Io(error) => Failure::Unreachable(error.to_string()),
            other => Failure::Unreachable(other.to_string()),
        })?;
        let (status, kind) = (response.status(), response.body().mime_type().map(str::to_owned));
        let mut text = Vec::new();
        // The status says enough without it.
        let _ = response.body_mut().as_reader().take(MAX_RESPONSE_BYTES).read_to_end(&mut text);
        let error: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
        let answer = format!("it answers {status}{}", self.reason_in(&error));
        Err(match status.as_u16() {
            200 if kind.as_deref() == Some(CONTENT_TYPE) => return Ok(()),
            400 if error["code"].is_string() => Failure::Rejected(answer),
            413 | 422 => Failure::Rejected(answer),
            408 | 429 | 500 | 502.. => Failure::Busy(answer),
            401 | 403 => Failure::Misconfigured(format!(
                "{answer}; check PERFMON_PUSH_AUTH or --push-auth, and PERFMON_PUSH_TENANT"
            )),
            _ => Failure::Misconfigured(format!(
                "{answer}, which is not a Pyroscope response; check the URL"
            )),
        })
    }

    /// The message of a Connect error, in brackets.
    fn reason_in(&self, error: &serde_json::Value) -> String {
        let Some(message) = error["message"].as_str() else { return String::new() };
        let message = self
            .secrets
            .iter()
            .fold(message.to_owned(), |text, secret| text.replace(secret, "..."));
        format!(" ({})", String::from_iter(message.chars().take(MAX_QUOTED_CHARACTERS)))
    }
}
