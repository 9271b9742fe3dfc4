//! Seeded properties of a whole store: it gives back what it was given, and no change goes unseen.

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use agentaudit::evidence::{Content, Evidence};
use agentaudit::format::note::Verifier;
use agentaudit::verify::audit::{Options, audit};
use agentaudit::verify::finding::Verdict;
use agentaudit::verify::source::Folder;
use agentaudit::verify::store::Store;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use serde_json::value::RawValue;
use walkdir::WalkDir;

use crate::sandbox::Sandbox;

const SEED: u64 = 6962;

/// JSON with its numbers as written. It shares no code with the program's own model.
#[derive(Clone, Debug, PartialEq)]
enum Tree {
    Literal(String),
    String(String),
    Array(Vec<Tree>),
    Object(Members),
}

type Members = BTreeMap<String, Tree>;

impl Tree {
    fn parse(text: &str) -> Self {
        let inner = |raw: &RawValue| Self::parse(raw.get());
        match text.as_bytes()[0] {
            b'"' => Self::String(serde_json::from_str(text).unwrap()),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text).unwrap();
                Self::Array(items.into_iter().map(inner).collect())
            }
            b'{' => {
                let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).unwrap();
                Self::Object(members.into_iter().map(|(key, raw)| (key, inner(raw))).collect())
            }
            _ => Self::Literal(text.into()),
        }
    }

    /// Keys go in reverse order, which leaves the program something to sort.
    fn write(&self, quote: fn(&str) -> String) -> String {
        match self {
            Self::Literal(text) => text.clone(),
            Self::String(text) => quote(text),
            Self::Array(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|i| i.write(quote))).join(", "))
            }
            Self::Object(members) => {
                let member =
                    |(key, value): (&String, &Self)| quote(key) + ":" + &value.write(quote);
                format!("{{{}}}", Vec::from_iter(members.iter().rev().map(member)).join(", "))
            }
        }
    }

    fn at(&mut self, pointer: &str) -> &mut Self {
        pointer.split('/').skip(1).fold(self, |tree, step| match tree {
            Self::Array(items) => &mut items[step.parse::<usize>().unwrap()],
            Self::Object(members) => {
                members.get_mut(&step.replace("~1", "/").replace("~0", "~")).unwrap()
            }
            _ => panic!("{pointer} leads nowhere"),
        })
    }
}

fn quoted(text: &str) -> String {
    json!(text).to_string()
}

fn escaped(text: &str) -> String {
    format!("\"{}\"", String::from_iter(text.encode_utf16().map(|unit| format!("\\u{unit:04X}"))))
}

const ENVELOPE: [&str; 10] =
    ["v", "seq", "prev", "at", "salt", "refs", "withheld", "imported", "redactions", "hash"];

/// Keys that lead to content, that need escaping in a pointer, or that a renamed key would take.
const AWKWARD_KEYS: [&str; 16] = [
    "content", "result", "state", "context", "prompt", "sources", "draft", "before", "", "*", "0",
    "a/b", "~1", "_seq", "__seq", "_hash",
];

fn short_text() -> impl Strategy<Value = String> {
    prop_oneof![
        4 => prop::collection::vec(any::<char>(), 0..12).prop_map(String::from_iter),
        1 => select(&[r#","hash":"00"}"#, "\n{\"v\":1}\n", "\\ud83d", "\u{2028}"]).prop_map(Into::into),
    ]
}

fn members(values: impl Strategy<Value = Tree>) -> impl Strategy<Value = Members> {
    let known = select([&ENVELOPE[..], &AWKWARD_KEYS].concat()).prop_map(String::from);
    prop::collection::btree_map(prop_oneof![3 => known, 1 => short_text()], values, 0..7)
}

fn tree() -> impl Strategy<Value = Tree> {
    // No number has the length of a card number, which would be replaced.
    let number = r"-?(0|[1-9][0-9]{0,9}|[1-9][0-9]{20,60})(\.[0-9]{1,9})?([eE][+-]?[0-9]{1,3})?";
    let long_text = (short_text(), prop_oneof![4090..4100_usize, 4100..20_000_usize])
        .prop_map(|(text, bytes)| (text + " ").chars().cycle().take(bytes).collect());
    let leaf = prop_oneof![
        2 => "null|true|false".prop_map(Tree::Literal),
        4 => number.prop_map(Tree::Literal),
        6 => short_text().prop_map(Tree::String),
        1 => long_text.prop_map(Tree::String),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Tree::Array),
            members(inner).prop_map(Tree::Object),
        ]
    })
}

fn event() -> impl Strategy<Value = Members> {
    let kind = select(&["context", "decision", "outcome", "compaction", "event"]);
    (members(tree()), kind, short_text(), short_text()).prop_map(|(mut event, kind, run, id)| {
        let names = [("kind", kind.into()), ("run_id", run + "r"), ("id", id + "e")];
        event.extend(names.map(|(key, text)| (key.into(), Tree::String(text))));
        event
    })
}

/// The one change that is expected: a key of the envelope gets underscores until it is free.
fn as_kept(mut event: Members) -> Tree {
    for key in ENVELOPE {
        if let Some(value) = event.remove(key) {
            let mut names = (1..).map(|underscores| "_".repeat(underscores) + key);
            event.insert(names.find(|name| !event.contains_key(name)).unwrap(), value);
        }
    }
    Tree::Object(event)
}

fn trust(sandbox: &Sandbox) -> Arc<[Verifier]> {
    [Verifier::parse(sandbox.run(&["key"]).exits(0).stdout.trim()).unwrap()].into()
}

fn open(sandbox: &Sandbox, trust: &Arc<[Verifier]>) -> Store {
    Store::open(Arc::new(Folder::new(sandbox.path("store"))), trust.clone(), None).unwrap()
}

fn verdict(store: &Store) -> Verdict {
    audit(store, &Options::default()).unwrap().verdict()
}

/// The stored lines without their envelopes, and with their content put back.
fn events_in(sandbox: &Sandbox, store: Store) -> Vec<Tree> {
    let (evidence, mut records) = (Evidence::new(vec![store]).unwrap(), Vec::new());
    let keep = |record| {
        records.push(record);
        Ok(ControlFlow::Continue(()))
    };
    evidence.scan(|_| true, Some, keep).unwrap();
    let log = String::from_iter(sandbox.segments().iter().map(|s| fs::read_to_string(s).unwrap()));
    let mut events: Vec<_> = log.lines().map(Tree::parse).collect();
    assert_eq!(records.len(), events.len());
    for (event, record) in events.iter_mut().zip(&records) {
        for cited in &record.refs {
            let Content::Present(bytes) = evidence.content(record, cited).unwrap() else {
                panic!("{cited:?} is gone");
            };
            let text = String::from_utf8(bytes).unwrap();
            let value = if cited.json { Tree::parse(&text) } else { Tree::String(text) };
            assert_eq!(std::mem::replace(event.at(&cited.path), value), Tree::parse("null"));
        }
        if let Tree::Object(members) = event {
            members.retain(|key, _| !ENVELOPE.contains(&key.as_str()));
        }
    }
    events
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(SEED),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_events_in_the_same_events_out(
        events in prop::collection::vec(event(), 1..24),
        quote in select(&[quoted, escaped] as &[fn(&str) -> String]),
    ) {
        let sandbox = Sandbox::new();
        let lines = events.iter().map(|event| Tree::Object(event.clone()).write(quote) + "\n");
        sandbox.pipe(&["record"], String::from_iter(lines)).exits(0);
        let store = open(&sandbox, &trust(&sandbox));
        prop_assert_eq!(verdict(&store), Verdict::Intact);
        prop_assert_eq!(events_in(&sandbox, store), Vec::from_iter(events.into_iter().map(as_kept)));
    }
}

/// A compressed segment with a tombstone and its receipt, then an open one.
fn small_store() -> Sandbox {
    let sandbox = Sandbox::new();
    let read = |run| json!({"kind": "context", "run_id": run, "content": format!("read in {run}")});
    sandbox.record([read("kept"), read("erased")]);
    sandbox.run(&["seal"]).exits(0);
    sandbox.run(&["erase", "--run", "erased", "--reason", "request 17", "--yes"]).exits(0);
    sandbox.run(&["rotate", "--compress-after", "0d"]).exits(0);
    sandbox.record([read("later")]);
    sandbox
}

/// Changes each byte, in turn, of each file whose name ends like this.
fn assert_no_changed_byte_is_intact(ending: &str) {
    let sandbox = small_store();
    let (trust, mut random) = (trust(&sandbox), StdRng::seed_from_u64(SEED));
    let entries = WalkDir::new(sandbox.path("store")).sort_by_file_name().into_iter();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().into_path()).collect();
    paths.retain(|path| path.to_string_lossy().ends_with(ending));
    assert!(!paths.is_empty(), "no file ends in {ending}");
    for path in paths {
        let file = fs::File::options().write(true).open(&path).unwrap();
        for (offset, byte) in (0..).zip(fs::read(&path).unwrap()) {
            // The next digit and the other case are the changes most likely to still parse.
            let changed = byte ^ [1, 0x20, random.random_range(1..=255)][random.random_range(0..3)];
            file.write_all_at(&[changed], offset).unwrap();
            assert_ne!(
                verdict(&open(&sandbox, &trust)),
                Verdict::Intact,
                "byte {offset} of {} went from {byte:#04x} to {changed:#04x}",
                path.display()
            );
            file.write_all_at(&[byte], offset).unwrap();
        }
        assert_eq!(verdict(&open(&sandbox, &trust)), Verdict::Intact);
    }
}

#[test]
fn a_changed_byte_shows_in_a_plain_log() {
    assert_no_changed_byte_is_intact(".jsonl");
}

#[test]
fn a_changed_byte_shows_in_a_compressed_log() {
    assert_no_changed_byte_is_intact(".jsonl.zst");
}

#[test]
fn a_changed_byte_shows_in_a_pack() {
    assert_no_changed_byte_is_intact(".pack");
}

#[test]
fn a_changed_byte_shows_in_head() {
    assert_no_changed_byte_is_intact("/head");
}

#[test]
fn a_changed_byte_shows_in_a_seal() {
    assert_no_changed_byte_is_intact(".seal");
}

#[test]
fn a_changed_byte_shows_in_a_kept_checkpoint() {
    assert_no_changed_byte_is_intact(".checkpoint");
}

#[test]
fn a_changed_byte_shows_in_a_receipt() {
    assert_no_changed_byte_is_intact(".receipts");
}
