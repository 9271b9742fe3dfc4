//! The S3 client as the usual AWS variables set it up, and its errors in plain words.

use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, Checksum};
use object_store::{BackoffConfig, ClientConfigKey, RetryConfig};

use super::root_cause;
use crate::error::{Error, Result};

const SETTINGS: &str = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL";

pub fn connect(bucket: &str) -> Result<AmazonS3> {
    super::start();
    let mut builder = AmazonS3Builder::from_env();
    let endpoint =
        builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint));
    if let Some(endpoint) = endpoint {
        let url = reqwest::Url::parse(&endpoint).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Error::new("AWS_ENDPOINT_URL is not a web address")
                .hint("write it like https://minio.example.com:9000")
        })?;
        let is_plain = (url.scheme() == "http").to_string();
        builder = builder.with_config(Key::Client(ClientConfigKey::AllowHttp), is_plain);
    }
    let retry = RetryConfig {
        backoff: BackoffConfig { init_backoff: Duration::from_millis(250), ..Default::default() },
        max_retries: 4,
        retry_timeout: Duration::from_secs(45),
    };
    builder
        .with_bucket_name(bucket)
        .with_retry(retry)
        // A bucket with Object Lock refuses an upload that has no checksum.
        .with_checksum_algorithm(Checksum::SHA256)
        .with_disable_bulk_delete(true)
        .build()
        .map_err(|error| {
            Error::new(format!("cannot use s3://{bucket}: {}", root_cause(&error)))
                .hint(format!("check {SETTINGS}"))
        })
}

/// "cannot `verb` `url`", with the server's reason.
pub fn failure(verb: &str, url: &str, error: &object_store::Error) -> Error {
    match error {
        _ if error.to_string().contains("/latest/api/token") => {
            refusal(verb, url, "there are no credentials in the environment, and no instance role")
                .hint(format!("set {SETTINGS}"))
        }
        object_store::Error::Precondition { .. } => {
            refusal(verb, url, "it changed while it was being read").hint("run the command again")
        }
        _ => refusal(verb, url, &root_cause(error)),
    }
}

/// The same for a `cause` that may hold the XML of an S3 error.
pub fn refusal(verb: &str, url: &str, cause: &str) -> Error {
    let element = |name: &str| {
        let (_, rest) = cause.split_once(&format!("<{name}>"))?;
        Some(rest.split_once('<')?.0)
    };
    let code = element("Code");
    let reason = match code.zip(element("Message")) {
        Some((code, message)) => format!("{} ({code})", message.trim_end_matches('.')),
        None => cause.chars().take(200).collect(),
    };
    let hint = match code {
        Some("NoSuchBucket") => "check its name, or create the bucket".into(),
        Some("AccessDenied") => {
            "docs/object-storage.md lists the permissions that each job needs".into()
        }
        Some(_) => format!("check {SETTINGS}"),
        None => format!("check that the server is up, and {SETTINGS}"),
    };
    Error::new(format!("cannot {verb} {url}: {reason}")).hint(hint)
}
