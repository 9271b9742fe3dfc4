use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentaudit::capture::foreign;
use agentaudit::capture::input::Input;
use agentaudit::error::{Error, IoContext, Result};
use agentaudit::format::segment::{LOGS, SegmentName};
use agentaudit::location::{Location, split_url};
use agentaudit::verify::audit::{Options, Report, audit};
use agentaudit::verify::finding::Verdict;
use agentaudit::verify::source::Folder;
use chrono::NaiveDate;

use crate::cli::verdict::{self, Scope};
use crate::cli::{Settings, Status, Ui};

/// Prove that a store, or some of its segments, is unaltered
///
/// Checks the chain, the Merkle tree, the signatures and every piece of content, and reports every
/// fault with its file, line and kind.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit verify
  agentaudit verify /backup/store --key recorder.pub --anchor /mnt/anchors --max-age 2h
  agentaudit verify archive/logs/*.zst --key recorder.pub --through 2027-01-31
  agentaudit verify evidence.jsonl --chain-only

Exit status: 0 intact, 1 tampered, 2 could not run, 3 unproven")]
pub struct Args {
    /// Stores, folders of stores, or segment files [default: the store]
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

    /// Check only the hash chain of another program's unsigned evidence records
    #[arg(long, requires = "paths", conflicts_with_all = ["anchor", "through", "records_only"])]
    chain_only: bool,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// A store, and the segments to check if not all.
type Targets = BTreeMap<Location, Option<Vec<SegmentName>>>;

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let (report, scope) = match (args.chain_only, args.records_only) {
        (true, _) => (check_chains(&args.paths)?, Scope::ForeignChain),
        (_, true) => (check_stores(&args, settings, ui)?, Scope::RecordsOnly),
        _ => (check_stores(&args, settings, ui)?, Scope::Everything),
    };
    if args.json {
        #[derive(serde::Serialize)]
        struct Output<'a> {
            verdict: Verdict,
            #[serde(flatten)]
            report: &'a Report,
        }
        ui.json(&Output { verdict: report.verdict(), report: &report })?;
    } else {
        verdict::print_findings(&report.findings, ui)?;
        let conclusion = verdict::conclusion(&report, scope, ui);
        writeln!(ui, "{conclusion}")?;
    }
    Ok(report.verdict().into())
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
        report.merge(foreign::check_chain(&Input::open(path)?)?);
    }
    Ok(report)
}

fn check_stores(args: &Args, settings: &Settings, ui: &Ui) -> Result<Report> {
    let targets = &targets(&if args.paths.is_empty() {
        settings.store_paths()?
    } else {
        args.paths.clone()
    })?;
    let whole_stores =
        targets.iter().filter(|(_, only)| only.is_none()).map(|(location, _)| location.clone());
    let trust = settings.trust(&Vec::from_iter(whole_stores))?;
    let anchors = args
        .anchor
        .iter()
        .map(|path| Location::parse(path)?.anchors())
        .collect::<Result<Vec<_>>>()?
        .concat();
    let mut report = Report::default();
    for (location, only) in targets {
        let store = location.open(trust.clone())?;
        let records =
            store.head.as_ref().filter(|_| only.is_none()).map(|head| head.extent.end.seq);
        let bar = ui.progress(records, "Verifying {wide_bar} {human_pos} records");
        let options = Options {
            only: only.as_deref(),
            records_only: args.records_only,
            anchors: (!args.anchor.is_empty()).then_some(&anchors[..]),
            max_age: args.max_age,
            through: args.through,
            progress: Some(&|records| bar.inc(records)),
        };
        report.merge(audit(&store, &options)?);
    }
    Ok(report)
}

fn targets(paths: &[PathBuf]) -> Result<Targets> {
    let mut targets = Targets::new();
    for path in paths {
        let is_log = path.extension().is_some_and(|ending| ending == "jsonl" || ending == "zst");
        if split_url(path).is_some() || !(is_log || path.is_file()) {
            targets.extend(Location::parse(path)?.stores()?.into_iter().map(|store| (store, None)));
            continue;
        }
        let (folder, name) = segment_file(path)?;
        if let Some(names) = targets.entry(Location::Folder(folder)).or_insert(Some(Vec::new())) {
            names.binary_search(&name).unwrap_or_else(|position| {
                names.insert(position, name);
                position
            });
        }
    }
    Ok(targets)
}

fn segment_file(path: &Path) -> Result<(Folder, SegmentName)> {
    path.metadata().cannot("read", path)?;
    let file = path.file_name().and_then(|name| SegmentName::of_file(name.to_str()?));
    let Some((name, ".jsonl" | ".jsonl.zst")) = file else {
        return Err(Error::new(format!("{} is neither a store nor one of its segments", path.display()))
            .hint("segments are named like audit-2027-01-02.jsonl; for another tool's chained file, use --chain-only"));
    };
    let absolute = std::path::absolute(path).cannot("find", path)?;
    let folder = absolute.parent().unwrap_or(&absolute);
    Ok(match folder.parent().filter(|_| folder.ends_with(LOGS)) {
        Some(store) => (Folder::new(store), name),
        None => (Folder::flat(folder), name),
    })
}
