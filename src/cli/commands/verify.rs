use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentaudit::bundle::Bundle;
use agentaudit::capture::foreign;
use agentaudit::capture::input::Input;
use agentaudit::error::{Error, IoContext, Result};
use agentaudit::format::segment::{LOGS, SegmentName};
use agentaudit::location::{Location, split_url};
use agentaudit::shard::Shard;
use agentaudit::verify::anchor::may_be_a_host;
use agentaudit::verify::audit::{Options, Report};
use agentaudit::verify::finding::Verdict;
use agentaudit::verify::fleet::{Fleet, Member};
use agentaudit::verify::source::{Folder, Source};
use chrono::NaiveDate;
use rayon::prelude::*;

use crate::cli::verdict::{self, Scope};
use crate::cli::{Settings, Status, Ui, junit};

/// Prove that stores, segments or a bundle are unaltered
///
/// Checks the chain, the Merkle tree, the signatures and every piece of content, and reports every
/// fault with its file, line and kind.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit verify
  agentaudit verify /backup/store --key recorder.pub --anchor /mnt/anchors --max-age 2h
  agentaudit verify night-1115.tar --key recorder.pub
  agentaudit verify archive/logs/*.zst --key recorder.pub --through 2027-01-31
  agentaudit verify s3://audit/stores --anchor s3://audit/anchors --shard 2/8 --format junit
  agentaudit verify evidence.jsonl --chain-only

Exit status: 0 intact, 1 tampered, 2 could not run, 3 unproven")]
pub struct Args {
    /// Stores, folders of stores, segment files or bundles [default: the store]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Prove that the log extends the checkpoints kept here (repeatable)
    #[arg(long, value_name = "DIR|FILE|URL")]
    anchor: Vec<PathBuf>,

    /// Fail if the newest anchor is older than this, such as 2h
    #[arg(long, value_name = "AGE", requires = "anchor", value_parser = humantime::parse_duration)]
    max_age: Option<Duration>,

    /// Fail unless the segments reach this day
    #[arg(long, value_name = "DATE")]
    through: Option<NaiveDate>,

    /// Leave content unchecked, for logs kept without it
    #[arg(long)]
    records_only: bool,

    /// Do part I of the work in N; together, the N parts check all that one process would
    #[arg(long, value_name = "I/N", conflicts_with = "chain_only")]
    shard: Option<Shard>,

    /// Check only the hash chain of another program's unsigned evidence records
    #[arg(long, requires = "paths", conflicts_with_all = ["anchor", "through", "records_only"])]
    chain_only: bool,

    /// How to print the result
    #[arg(long, value_enum, default_value_t, default_value_if("json", "true", "json"))]
    format: Format,

    /// Print the result as JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Junit,
}

#[derive(serde::Serialize)]
struct Output<'a> {
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<Shard>,
    #[serde(flatten)]
    report: &'a Report,
}

/// A store, and the segments to check if not all.
type Targets = BTreeMap<Location, Option<Vec<SegmentName>>>;

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let (report, scope) = match (args.chain_only, args.records_only) {
        (true, _) => (check_chains(&args.paths)?, Scope::ForeignChain),
        (_, true) => (check_stores(&args, settings, ui)?, Scope::RecordsOnly),
        _ => (check_stores(&args, settings, ui)?, Scope::Everything),
    };
    let (verdict, shard) = (report.verdict(), args.shard);
    match args.format {
        Format::Json => ui.json(&Output { verdict, shard, report: &report })?,
        Format::Junit => junit::print(&report, shard, ui)?,
        Format::Text => {
            verdict::print_findings(&report.findings, ui)?;
            let conclusion = verdict::conclusion(&report, scope, shard.unwrap_or_default(), ui);
            writeln!(ui, "{conclusion}")?;
        }
    }
    Ok(verdict.into())
}

fn check_chains(paths: &[PathBuf]) -> Result<Report> {
    let mut report = Report::default();
    for path in paths {
        if path.is_dir() {
            return Err(Error::new(format!(
                "{} is a folder, and --chain-only checks files",
                path.display()
            ))
            .hint("for a store, leave it out: nothing waives the signature"));
        }
        report.merge(foreign::check_chain(&Input::open(path)?)?.of_check(path.clone(), "chain"));
    }
    Ok(report)
}

fn check_stores(args: &Args, settings: &Settings, ui: &Ui) -> Result<Report> {
    let paths = if args.paths.is_empty() { &settings.store_paths()? } else { &args.paths };
    let (bundles, paths): (Vec<_>, Vec<_>) =
        paths.iter().cloned().partition(|path| path.is_file() && !is_log(path));
    let mut report = check_bundles(&bundles, args, settings)?;
    let anchors = args
        .anchor
        .iter()
        .map(|path| Location::parse(path)?.anchors())
        .collect::<Result<Vec<_>>>()?
        .concat();
    let fleet = open(&paths, !anchors.is_empty(), settings)?;
    let size = |member: &Member| {
        let head = member.store.head.as_ref().filter(|_| member.only.is_none())?;
        args.shard.is_none().then_some(head.extent.end.seq)
    };
    let records = fleet.members.iter().try_fold(0, |sum: u64, it| sum.checked_add(size(it)?));
    let bar = ui.progress(records, "Verifying {wide_bar} {human_pos} records");
    report.merge(fleet.audit(&Options {
        only: None,
        shard: args.shard.unwrap_or_default(),
        records_only: args.records_only,
        anchors: (!args.anchor.is_empty()).then_some(&anchors[..]),
        max_age: args.max_age,
        through: args.through,
        progress: Some(&|records| bar.inc(records)),
    })?);
    Ok(report)
}

fn check_bundles(paths: &[PathBuf], args: &Args, settings: &Settings) -> Result<Report> {
    let mut report = Report::default();
    for path in paths {
        let bundle = Bundle::open(path, settings.trust(&[])?)?;
        if !args.anchor.is_empty() || args.through.is_some() || args.shard.is_some() {
            return Err(Error::new(format!("{} is a bundle, and not a whole log", path.display()))
                .hint("leave out --anchor, --through and --shard, or verify the store"));
        }
        report.merge(bundle.audit(args.records_only)?);
    }
    Ok(report)
}

/// Whether a file is named as a segment's records are, and is no bundle.
fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "jsonl" || ending == "zst")
        && !Bundle::is_at(path)
}

fn open(paths: &[PathBuf], has_anchors: bool, settings: &Settings) -> Result<Fleet> {
    let (mut targets, mut is_whole) = (Targets::new(), false);
    for path in paths {
        if split_url(path).is_none() && is_log(path) {
            let (folder, name) = segment_file(path)?;
            let names = targets.entry(Location::Folder(folder)).or_insert(Some(Vec::new()));
            names.iter_mut().for_each(|names| names.push(name));
            continue;
        }
        let given = Location::parse(path)?;
        // If a folder has lost every one of its stores, their anchors will say so.
        let stores =
            if has_anchors && path.is_dir() { given.any_stores() } else { given.stores() }?;
        if stores.first() != Some(&given) {
            is_whole = true;
            given.folder().map(refuse_unreadable).transpose()?;
        }
        targets.extend(stores.into_iter().map(|store| (store, None)));
    }
    let whole_stores = targets.iter().filter(|(_, only)| only.is_none());
    let trust = settings.trust(&Vec::from_iter(whole_stores.map(|(store, _)| store.clone())))?;
    let open = |(location, mut only): (Location, Option<Vec<_>>)| {
        if let Some(names) = &mut only {
            names.sort();
            names.dedup();
        }
        Ok(Member { store: location.open(trust.clone())?, only })
    };
    let members = targets.into_par_iter().map(open).collect::<Result<_>>()?;
    Ok(Fleet { members, trust, is_whole })
}

/// A folder that cannot be looked into may be a store, and a verdict would seem to cover it.
fn refuse_unreadable(fleet: &Path) -> Result<()> {
    let fleet = Folder::new(fleet);
    for name in fleet.list("")?.iter().filter(|name| may_be_a_host(name)) {
        fleet.list(name).and_then(|_| fleet.list(&format!("{name}/{LOGS}"))).map_err(|error| {
            error.hint("run this as a user who may read every store, or name the stores one by one")
        })?;
    }
    Ok(())
}

fn segment_file(path: &Path) -> Result<(Folder, SegmentName)> {
    path.metadata().cannot("read", path)?;
    let file = path.file_name().and_then(|name| SegmentName::of_file(name.to_str()?));
    let Some((name, ".jsonl" | ".jsonl.zst")) = file else {
        return Err(Error::new(format!("{} is not a store, a segment or a bundle", path.display()))
            .hint("segments are named like audit-2027-01-02.jsonl; for another tool's chained file, use --chain-only"));
    };
    let absolute = std::path::absolute(path).cannot("find", path)?;
    let folder = absolute.parent().unwrap_or(&absolute);
    Ok(match folder.parent().filter(|_| folder.ends_with(LOGS)) {
        Some(store) => (Folder::new(store), name),
        None => (Folder::flat(folder), name),
    })
}
