//! What `seal`, `rotate` and `erase` show alike.

use std::io::Write;

use agentaudit::error::Result;
use agentaudit::upkeep::Upkeep;
use agentaudit::upkeep::plan::Plan;
use agentaudit::verify::archived::HOW_TO_REACH;
use agentaudit::verify::finding::{Fault, Finding};

use super::{Status, Ui, verdict};

pub fn while_planning<T>(ui: &Ui, plan: impl FnOnce() -> Result<T>) -> Result<T> {
    let _spinner = ui.spinner("Checking the segments");
    plan()
}

pub fn apply(store: &mut Upkeep, plan: &Plan, ui: &Ui) -> Result<()> {
    let bar = ui.progress(Some(plan.steps.len() as u64), "{msg} {wide_bar} {pos}/{len}");
    plan.steps.iter().try_for_each(|step| {
        bar.set_message(step.segment.to_string());
        store.apply(step).map(|()| bar.inc(1))
    })
}

/// Reports what the writer came across, and the findings because of which work was left undone.
pub fn conclude(
    store: &Upkeep,
    obstacles: &[Finding],
    consequence: &str,
    ui: &mut Ui,
) -> Result<Status> {
    ui.flush()?;
    let warnings = &store.writer.warnings;
    warnings.iter().for_each(|warning| ui.warn(&warning.message));
    if obstacles.is_empty() {
        return Ok(if warnings.iter().any(|warning| warning.is_finding) {
            Status::Finding
        } else {
            Status::Done
        });
    }
    let mut said = foldhash::HashSet::default();
    let lines = obstacles.iter().map(verdict::describe_plainly);
    lines.filter(|line| said.insert(line.clone())).for_each(|line| ui.say(&line));
    ui.warn(consequence);
    if obstacles.iter().any(|finding| finding.kind == Fault::UnknownKey) {
        ui.hint(
            "list the store's earlier public keys, and this one, under trusted_keys in config.toml",
        );
    } else if obstacles.iter().any(|finding| finding.kind == Fault::OutOfReach) {
        ui.hint(HOW_TO_REACH);
    } else if obstacles
        .iter()
        .any(|finding| !finding.file.starts_with(store.writer.files.source.root()))
    {
        ui.hint("compare the store with its archive by `agentaudit verify`; a damaged copy that you delete there is made again");
    } else if obstacles.iter().any(|finding| finding.acknowledged.is_none()) {
        ui.hint("once you have investigated, `agentaudit seal --acknowledge REASON` puts the damage on the record");
    } else {
        ui.hint("damage that is on the record stays as it is until `rotate --keep-for` drops its segment");
    }
    Ok(Status::Finding)
}
