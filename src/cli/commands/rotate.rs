use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use agentaudit::error::{Error, Result};
use agentaudit::upkeep::Upkeep;
use agentaudit::upkeep::archive::{Archiving, Remnant};
use agentaudit::upkeep::plan::Action;
use agentaudit::upkeep::rotate::{COMPRESS_AFTER, Policy};
use serde_json::json;

use crate::cli::text::safe;
use crate::cli::{Settings, Status, Ui, archives, upkeep};

/// Close finished segments, compress or archive old ones, and expire what you no longer keep
///
/// Nothing is deleted unless --content-for or --keep-for says so, here or under [rotate] in
/// config.toml. Each removal is recorded before it happens, so `verify` tells it from tampering. It
/// is safe beside live recorders, and can be stopped at any point and run again.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit rotate
  agentaudit rotate --close --compress-after 0d
  agentaudit rotate --content-for 90d --keep-for 2y --dry-run
  agentaudit rotate --archive s3://audit-archive/db-3 --local-for 30d")]
pub struct Args {
    /// Close today's segment too
    #[arg(long)]
    close: bool,

    /// Compress segments whose newest record is this old [default: 7d]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    compress_after: Option<Duration>,

    /// Drop content this old, and keep its records; with --archive, move it there instead
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    content_for: Option<Duration>,

    /// Drop whole segments this old, from archives too
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    keep_for: Option<Duration>,

    /// Compress each closed segment, copy it to this folder or s3://BUCKET/PREFIX, and check it there
    ///
    /// The archive is laid out as a store, and every reading command takes it as --store.
    #[arg(long, value_name = "DIR|URL")]
    archive: Option<PathBuf>,

    /// Free the store's copy of archived segments this old; commands then read them from the archive
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    local_for: Option<Duration>,

    /// Stop carrying erasure and retention into this archive, and do nothing else
    #[arg(long, value_name = "DIR|URL", conflicts_with_all = [
        "close", "compress_after", "content_for", "keep_for", "archive", "local_for", "dry_run", "json",
    ])]
    forget_archive: Option<PathBuf>,

    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Print what was done as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let configured = &settings.config.rotate;
    let mut policy = Policy {
        close: args.close,
        compress_after: args.compress_after.or(configured.compress_after).unwrap_or(COMPRESS_AFTER),
        content_for: args.content_for.or(configured.content_for),
        keep_for: args.keep_for.or(configured.keep_for),
    };
    let (mut store, _) = settings.upkeep()?;
    let _alone = store.exclude_others()?;
    if let Some(given) = &args.forget_archive {
        let address = store.forget(given)?;
        writeln!(ui, "Forgot {}. What is there stays as it is.", safe(&address))?;
        return upkeep::conclude(&store, &[], "", ui);
    }
    let archiving = archiving(&args, settings, &store, &mut policy)?;
    if let Some(archiving) = archiving.as_ref().filter(|_| !args.dry_run) {
        store.start_using(&archiving.to)?;
    }
    let closed = if args.dry_run { None } else { store.close_finished(&policy)? };
    let rotation = upkeep::while_planning(ui, || store.plan_rotation(&policy, args.dry_run))?;
    if !args.dry_run {
        upkeep::apply(&mut store, &rotation.plan, ui)?;
    }
    let (plan, preview) = (&rotation.plan, (args.dry_run, rotation.closes));
    let archived = archives::update(&mut store, archiving.as_ref(), plan, preview, ui)?;
    let mut obstacles = [&plan.obstacles[..], &archived.obstacles].concat();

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
            "archived": archives::as_json(&archived),
            "remnants": archived.remnants,
            "findings": obstacles,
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
        lines.extend(archives::lines(&archived, args.dry_run));
        if lines.is_empty() && archived.failures.is_empty() {
            lines.push("Nothing to do.".into());
        }
        lines.iter().try_for_each(|line| writeln!(ui, "{line}"))?;
    }
    obstacles.retain(|finding| finding.acknowledged.is_none());
    let status = upkeep::conclude(
        &store,
        &obstacles,
        "segments that do not verify were left as they are",
        ui,
    )?;
    // A lock can last for years, and must not fail every day's run.
    let is_new = |remnant: &Remnant| plan.steps.iter().any(|step| step.segment == remnant.segment);
    archives::conclude(archived, is_new, status, ui)
}

/// With an archive, content is moved and never dropped, so `policy` loses its limit on content.
fn archiving(
    args: &Args,
    settings: &Settings,
    store: &Upkeep,
    policy: &mut Policy,
) -> Result<Option<Archiving>> {
    let configured = &settings.config.rotate;
    let local_for = args.local_for.or(configured.local_for);
    if let Some(given) = args.archive.as_ref().or(configured.archive.as_ref()) {
        policy.compress_after = Duration::ZERO;
        let (to, content_for) = (store.archive_at(given)?, policy.content_for.take());
        return Ok(Some(Archiving { to, content_for, local_for }));
    }
    if local_for.is_some() {
        return Err(Error::new("--local-for frees only what is in an archive")
            .hint("name one with --archive, or as `archive` under [rotate] in config.toml"));
    }
    if policy.content_for.is_some()
        && let Some(known) = store.archives()?.pop()
    {
        return Err(Error::new(
            "this store has an archive, from which --content-for would drop content too",
        )
        .hint(format!("give --archive {known} to move the content there instead")));
    }
    Ok(None)
}
