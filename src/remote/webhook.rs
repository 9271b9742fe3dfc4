//! A web address that takes JSON, such as a SIEM's collector.

use std::fmt;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};

use super::http;
use crate::error::{Error, Result};

pub const AUTHORIZATION_VARIABLE: &str = "AGENTAUDIT_WEBHOOK_AUTHORIZATION";

/// It is shown without its path and query, in which many services put the secret.
pub struct Webhook {
    url: Url,
    headers: HeaderMap,
}

impl Webhook {
    /// Contacts nothing. `authorization` is the whole value of that header.
    pub fn new(address: &str, authorization: Option<&str>) -> Result<Self> {
        let url = Url::parse(address).map_err(|reason| {
            Error::new(format!("that web address cannot be used: {reason}"))
                .hint("write it like https://siem.example.com/collect")
        })?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_here =
            host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        if url.scheme() != "https" && !is_here {
            return Err(Error::new("over plain http, anyone on the way could swallow an anchor")
                .hint("use https://; http:// is only for a collector on this machine"));
        }
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(value) = authorization.map(str::trim).filter(|value| !value.is_empty()) {
            let value = HeaderValue::from_str(value).map_err(|_| {
                Error::new(format!("${AUTHORIZATION_VARIABLE} cannot be sent as a header"))
                    .hint("write it on one line, like \"Bearer TOKEN\"")
            })?;
            headers.insert(AUTHORIZATION, value);
        }
        Ok(Self { url, headers })
    }

    /// The server may receive it more than once.
    pub fn post(&self, json: &str) -> Result<()> {
        let client = http::client()?;
        let request =
            || client.post(self.url.clone()).headers(self.headers.clone()).body(json.to_owned());
        let failure = |reason: String| Error::new(format!("cannot post to {self}: {reason}"));
        let reply = http::send(request).map_err(|reason| {
            failure(reason).hint("check the address and that the server is up; $SSL_CERT_FILE names a private certificate authority")
        })?;
        let hint = match reply.status.as_u16() {
            200..=299 => return Ok(()),
            300..=399 => "give the address that it redirects to".into(),
            401 | 403 => {
                format!("put the Authorization header's value in ${AUTHORIZATION_VARIABLE}")
            }
            _ => "check the address, and the server's log".into(),
        };
        Err(failure(format!("it answered {}", reply.status)).hint(hint))
    }
}

impl fmt::Display for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url.origin().ascii_serialization())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_this_machine() {
        let is_taken = |address| Webhook::new(address, None).is_ok();
        assert!(
            ["http://localhost:8088/x", "http://[::1]/", "https://a.test"].map(is_taken)
                == [true; 3]
        );
        assert!(["http://a.test/x", "http://localhost.a.test/"].map(is_taken) == [false; 2]);
    }
}
