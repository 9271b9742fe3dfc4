//! What `rotate` and `erase` do to archives, and say about them.

use std::io::Write;

use agentaudit::error::Result;
use agentaudit::format::segment::SegmentName;
use agentaudit::upkeep::Upkeep;
use agentaudit::upkeep::archive::{Archived, Archiving, Occasion, Remnant, Transfer, Transferred};
use agentaudit::upkeep::plan::Plan;
use serde_json::{Value, json};

use super::text::{count, safe};
use super::{Status, Ui};

const LISTED: usize = 20;

/// `closes` is the segment that a dry run would have closed.
pub fn update(
    store: &mut Upkeep,
    archiving: Option<&Archiving>,
    plan: &Plan,
    (dry_run, closes): (bool, Option<SegmentName>),
    ui: &Ui,
) -> Result<Archived> {
    let spinner = ui.spinner("Looking for archives");
    let progress = &|segment| spinner.set_message(format!("Archiving {segment}"));
    store.update_archives(archiving, Occasion { plan, dry_run, closes, progress })
}

pub fn as_json(archived: &Archived) -> Value {
    let step = |Transferred { segment, action, archive }: &Transferred| json!({ "segment": segment.to_string(), "action": action, "archive": archive });
    archived.steps.iter().map(step).collect()
}

pub fn lines(archived: &Archived, dry_run: bool) -> Vec<String> {
    let step = |Transferred { segment, action, archive }: &Transferred| {
        let (done, planned, what) = match action {
            Transfer::Copy => ("Copied", "copy", format!("{segment} to")),
            Transfer::Update => ("Updated", "update", format!("{segment} in")),
            Transfer::MoveContent => ("Moved", "move", format!("the content of {segment} to")),
            Transfer::MoveSegment => ("Moved", "move", format!("{segment} to")),
        };
        let verb = if dry_run { format!("Would {planned}") } else { done.into() };
        format!("{verb} {what} {}", safe(archive))
    };
    let remnant = |Remnant { object, version, reason, .. }: &Remnant| {
        let version = version.as_ref().map(|id| format!(", version {id}")).unwrap_or_default();
        safe(&format!("Stays: {object}{version}: {reason}")).into_owned()
    };
    let mut lines = Vec::from_iter(archived.steps.iter().map(step));
    lines.extend(archived.remnants.iter().take(LISTED).map(remnant));
    if let Some(more @ 1..) = archived.remnants.len().checked_sub(LISTED) {
        lines.push(format!("and {more} more; --json lists them all"));
    }
    lines
}

/// The command's end, which is `status` if the archives are as they should be.
pub fn conclude(
    mut archived: Archived,
    matters: impl Fn(&Remnant) -> bool,
    status: Status,
    ui: &mut Ui,
) -> Result<Status> {
    ui.flush()?;
    let left = archived.remnants.iter().filter(|remnant| matters(remnant)).count();
    if left > 0 {
        ui.warn(&format!(
            "what was removed may still be in {}",
            count(left as u64, "archived object")
        ));
        ui.hint("every later `agentaudit rotate` tries them again");
    }
    let last = archived.failures.pop();
    archived.failures.iter().for_each(|error| ui.error(error));
    last.map_or(Ok(if left > 0 { Status::Finding } else { status }), Err)
}
