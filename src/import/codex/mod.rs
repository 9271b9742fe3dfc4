//! What Codex writes: rollout files, and the output of `codex exec --json`.

mod activity;
mod exec;
mod held;
mod rollout;
mod sources;
#[cfg(test)]
mod tests;
mod thread;
mod window;

pub use exec::{Executions, is_line as is_exec_line};
pub use rollout::{Rollouts, is_line as is_rollout_line};
