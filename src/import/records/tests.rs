use crate::format::hash::Hash;
use crate::import::chain::tests::chained;
use crate::import::testing::{Store, assert_event, column, folder, import, json, store_of};
use crate::json::Json;

const SECRET: &str = "postgres://app:hunter2horse@db.example/prod";

fn pointing_to(reference: &str, more: &str) -> String {
    let fields = r#""run_id":"r","decision_type":"generation""#;
    format!(r#"{{"event_id":"e",{fields},"state_snapshot_ref":"{reference}"{more}}}"#) + "\n"
}

#[test]
fn a_flat_event_is_a_decision() {
    let input = r#"{"event_id":"e","timestamp":"2027-01-02T23:30:00-01:00","agent_id":"writer",
        "input_hash":"i","prompt_template_hash":"t","model_version":"m-1","own":1,
        "decision_type":"tool_call","decision_value":{"tool":"post","args":{}},
        "alternatives_considered":["wait"]}"#;
    assert_event(
        &import(&input.replace('\n', ""))[0],
        r#"{"kind":"decision","id":"e","run_id":"writer-2027-01-03","own":1,"type":"tool_call",
            "timestamp":"2027-01-02T23:30:00-01:00","agent":{"id":"writer"},"model":{"id":"m-1"},
            "context":{"prompt_sha256":"i","template_sha256":"t"},"alternatives":["wait"],
            "value":{"tool":"post","args":{}},"action":{"tool":"post","args":{}}}"#,
    );
}

#[test]
fn state_comes_only_from_below_the_log_or_the_state_dir() {
    let dir =
        folder(&[("logs/state/a.json", r#"{"n":1}"#), ("moved/b.json", "text"), ("private", "no")]);
    std::os::unix::fs::symlink("../../private", dir.path().join("logs/state/link")).unwrap();
    let references = ["state/a.json", "../private", "state/link", "state", "/gone/b.json"];
    let (input, log) =
        (references.map(|it| pointing_to(it, "")).concat(), dir.path().join("logs/a.jsonl"));

    let mut store = Store::default();
    store.import_from(Some(&log), &input);
    assert_eq!(column(&store.events, "state"), [r#"{"n":1}"#, "null", "null", "null", "null"]);
    assert!(store.events[1..].iter().all(|event| event.contains("state_error")));
    assert_eq!(store.notices.iter().map(|notice| notice.line).collect::<Vec<_>>(), [2, 4]);
    assert!(store.notices[0].message.ends_with("--state-dir DIR"));

    let mut store = Store::default();
    store.options.state_dir = Some(dir.path().join("moved"));
    store.import(&input);
    assert_eq!(column(&store.events, "state"), ["null", "null", "null", "null", "text"]);
}

#[test]
fn a_draft_follows_the_decision_that_states_its_hash() {
    let drafts = [
        ("r-output-1.json", r#"{"output":"stray"}"#),
        ("r-output-2.json", r#"{"before":"old","output":"new"}"#),
    ];
    let dir = folder(&[("s.json", "{}"), ("other-output-1.json", "{}"), drafts[0], drafts[1]]);
    let value = format!(r#","decision_value":{{"output_hash":"{}"}}"#, Hash::of("new"));
    let mut store = Store::default();
    store.import_from(
        Some(&dir.path().join("a.jsonl")),
        &(pointing_to("s.json", &value) + &pointing_to("s.json", "")),
    );
    let outcomes = store.of_kind("outcome");
    assert_eq!(
        column(&outcomes, "draft"),
        [r#"{"before":"old","after":"new"}"#, r#"{"after":"stray"}"#]
    );
    assert_eq!(column(&outcomes, "decision_id"), ["e", "null"]);
}

#[test]
fn hashes_of_files_that_hold_a_secret_are_not_kept() {
    let draft = format!(r#"{{"input_hash":"feedface","output":"{SECRET}"}}"#);
    let dir = folder(&[("r-0123456789abcdef.json", SECRET), ("r-output-1.json", &draft)]);
    let output_hash = Hash::of(SECRET).to_string();
    let more =
        format!(r#","input_hash":"feedface","decision_value":{{"output_hash":"{output_hash}"}}"#);
    let mut store = Store::default();
    store.import_from(
        Some(&dir.path().join("a.jsonl")),
        &pointing_to("r-0123456789abcdef.json", &more),
    );
    assert_eq!(column(&store.events, "kind"), ["decision", "outcome"]);
    let kept = Json::from_iter(store.events).to_string();
    assert!(
        !["0123456789abcdef", "feedface", &output_hash].iter().any(|hash| kept.contains(hash)),
        "{kept}"
    );
}

#[test]
fn a_decision_follows_the_session_that_it_cites() {
    let contexts = r#"{"context_id":"p","source_type":"user_prompt","metadata":{"session_id":"s"}}
        {"context_id":"w","source_type":"document","timestamp":"2027-01-02","metadata":{"source":"wiki"}}
    "#;
    let decisions = r#"{"decision_id":"d","agent_id":"dba","context_ids":["p","w"],"primary_context_id":null,"action_taken":"sql","action_parameters":{},"action_result":"ok"}
        {"context_id":"t","source_type":"tool_response","metadata":{"decision_id":"d"}}
        {"decision_id":"x","agent_id":"dba","timestamp":"2027-01-02 02:00:00","context_ids":["w"]}"#;
    let mut two_files = store_of(contexts);
    two_files.import(decisions);
    for store in [two_files, store_of(&(contexts.to_owned() + decisions))] {
        assert_eq!(
            column(&store.events, "run_id"),
            ["s", "unattributed-2027-01-02", "s", "s", "s", "dba-2027-01-02"]
        );
        assert_event(
            store.get("d"),
            r#"{"kind":"decision","run_id":"s","id":"d","agent":{"id":"dba"},
                "context":{"ids":["p","w"]},"action":{"tool":"sql","args":{}}}"#,
        );
        assert_eq!(store.get("result-d")["result"], "ok".into());
        assert_eq!(store.get("w")["uri"], "wiki".into());
    }
}

#[test]
fn a_broken_chain_is_a_finding_and_marks_the_event() {
    let body = r#""agent":{"id":"ops"},"human":{"mode":"approved:oncall"},"timing":{"decided_at":"2027-01-02"}"#;
    let mut chain = chained(&[body, body, body]);
    assert!(store_of(&chain.join("\n")).notices.is_empty());
    chain[1] = chain[1].replace("oncall", "nobody");
    let store = store_of(&chain.join("\n"));
    assert_eq!(column(&store.events, "chain_break"), ["null", "altered", "null"]);
    assert_eq!(
        store.notices.iter().map(|it| (it.line, it.is_finding)).collect::<Vec<_>>(),
        [(2, true)]
    );
    assert_eq!(store.events[0]["human"], json(r#"{"mode":"approved","by":"oncall"}"#));
    assert_eq!(store.events[0]["run_id"], "ops-2027-01-02".into());
}

#[test]
fn no_chain_hash_is_kept_from_a_secret_on() {
    let chain = chained(&[r#""n":1"#, &format!(r#""url":"{SECRET}""#), r#""n":3"#]);
    let store = store_of(&chain.join("\n"));
    let hashes = store
        .events
        .iter()
        .flat_map(|it| ["prev_sha256", "sha256"].map(|key| &it["integrity"][key]));
    let is_plain: Vec<_> =
        hashes.map(|hash| Hash::from_hex(hash.as_str().unwrap()).is_some()).collect();
    assert_eq!(is_plain, [true, true, true, false, false, false]);
    assert!(store.notices.is_empty());
}
