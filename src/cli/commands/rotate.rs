use std::io::Write;
use std::time::Duration;

use agentaudit::error::Result;
use agentaudit::upkeep::plan::Action;
use agentaudit::upkeep::rotate::{COMPRESS_AFTER, Policy};
use serde_json::json;

use crate::cli::{Settings, Status, Ui, upkeep};

/// Close finished segments, compress old ones, and expire what you no longer keep
///
/// Nothing is deleted unless --content-for or --keep-for says so, here or under [rotate] in
/// config.toml. Each removal is recorded before it happens, so `verify` tells it from tampering. It
/// is safe beside live recorders, and can be stopped at any point and run again.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit rotate
  agentaudit rotate --close --compress-after 0d
  agentaudit rotate --content-for 90d --keep-for 2y --dry-run")]
pub struct Args {
    /// Close today's segment too
    #[arg(long)]
    close: bool,

    /// Compress segments whose newest record is this old [default: 7d]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    compress_after: Option<Duration>,

    /// Drop content this old, and keep its records
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    content_for: Option<Duration>,

    /// Drop whole segments this old
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    keep_for: Option<Duration>,

    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Print what was done as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let configured = &settings.config.rotate;
    let policy = Policy {
        close: args.close,
        compress_after: args.compress_after.or(configured.compress_after).unwrap_or(COMPRESS_AFTER),
        content_for: args.content_for.or(configured.content_for),
        keep_for: args.keep_for.or(configured.keep_for),
    };
    let (mut store, _) = settings.upkeep()?;
    let _alone = store.exclude_others()?;
    let closed = if args.dry_run { None } else { store.close_finished(&policy)? };
    let rotation = upkeep::while_planning(ui, || store.plan_rotation(&policy, args.dry_run))?;
    if !args.dry_run {
        upkeep::apply(&mut store, &rotation.plan, ui)?;
    }

    let closed = closed.or(rotation.closes);
    if args.json {
        let steps = rotation
            .plan
            .steps
            .iter()
            .map(|step| json!({ "segment": step.segment.to_string(), "action": step.action }));
        ui.json(&json!({
            "dry_run": args.dry_run,
            "closed": closed.map(|name| name.to_string()),
            "steps": Vec::from_iter(steps),
            "still_needed": Vec::from_iter(rotation.still_needed.iter().map(ToString::to_string)),
            "findings": rotation.plan.obstacles,
        }))?;
    } else {
        let tense = |done: &str, planned: &str| {
            if args.dry_run { format!("Would {planned}") } else { done.into() }
        };
        let mut lines =
            Vec::from_iter(closed.map(|name| format!("{} {name}", tense("Closed", "close"))));
        lines.extend(rotation.plan.steps.iter().map(|step| {
            let verb = match step.action {
                Action::Compress => tense("Compressed", "compress"),
                Action::Repair | Action::Erase => tense("Indexed", "index"),
                Action::DropContent => tense("Dropped", "drop") + " the content of",
                Action::DropSegment => tense("Dropped", "drop"),
            };
            format!("{verb} {}", step.segment)
        }));
        let kept = |name| {
            format!(
                "{} {name}, which a later decision's window reaches into",
                tense("Kept", "keep")
            )
        };
        lines.extend(rotation.still_needed.iter().map(kept));
        writeln!(
            ui,
            "{}",
            if lines.is_empty() { "Nothing to do.".into() } else { lines.join("\n") }
        )?;
    }
    let mut obstacles = rotation.plan.obstacles;
    obstacles.retain(|finding| finding.acknowledged.is_none());
    upkeep::conclude(&store, &obstacles, "segments that do not verify were left as they are", ui)
}
