//! Requests that the S3 client does not make for us, with time-outs and retries.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, StatusCode, redirect};

use super::{root_cause, wait};
use crate::error::{Error, Result};

const TIME_OUT: Duration = Duration::from_secs(10);
const PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2)];

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// It follows no redirect: one to a sign-in page would look like success.
pub fn client() -> Result<Client> {
    super::start();
    let client = Client::builder().timeout(TIME_OUT).redirect(redirect::Policy::none());
    client.user_agent(concat!("agentaudit/", env!("CARGO_PKG_VERSION"))).build().map_err(|error| {
        Error::new(format!("cannot set up HTTPS: {}", root_cause(&error)))
            .hint("install ca-certificates, or name your own in $SSL_CERT_FILE")
    })
}

/// Tries again while the server is away or busy. An error is the reason alone, without the address.
pub fn send(request: impl Fn() -> RequestBuilder) -> Result<Reply, String> {
    let attempt = || {
        wait(async {
            let response = request().send().await?;
            let (status, headers) = (response.status(), response.headers().clone());
            Ok(Reply { status, headers, body: response.bytes().await?.into() })
        })
    };
    for pause in PAUSES {
        match attempt() {
            Ok(reply) if !may_pass(reply.status) => return Ok(reply),
            _ => std::thread::sleep(pause),
        }
    }
    attempt().map_err(|error: reqwest::Error| match error.is_timeout() {
        true => format!("there was no answer in {} seconds", TIME_OUT.as_secs()),
        false => root_cause(&error.without_url()),
    })
}

fn may_pass(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
}
