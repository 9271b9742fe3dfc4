//! Buckets and webhooks. Nothing here starts a thread or opens a socket until it is used.

pub mod bucket;
mod client;
mod http;
mod ranges;
pub mod versions;
pub mod webhook;

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// Runs a request to its end. Any number of threads may wait at once.
fn wait<T>(request: impl Future<Output = T>) -> T {
    start().block_on(request)
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with cc alone")]
fn start() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        _ = rustls::crypto::ring::default_provider().install_default();
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
        runtime.expect("the system has room for two more threads")
    });
    &RUNTIME
}

/// The innermost cause, which says what happened without the layers that passed it on.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}
