use std::path::Path;

use crate::import::testing::{Store, assert_event, column, json, store_of};

/// A chained line of the session `s`. The parent "" is none.
fn line(uuid: &str, parent: &str, rest: &str) -> String {
    let parent = if parent.is_empty() { "null".into() } else { format!("{parent:?}") };
    format!(r#"{{"sessionId":"s","uuid":"{uuid}","parentUuid":{parent},{rest}}}"#) + "\n"
}

fn with(line: String, more: &str) -> String {
    format!("{{{more},{}", &line[1..])
}

/// A prompt whose text is its uuid.
fn prompt(uuid: &str, parent: &str) -> String {
    line(uuid, parent, &format!(r#""type":"user","message":{{"content":"{uuid}"}}"#))
}

fn block(uuid: &str, parent: &str, response: &str, block: &str) -> String {
    let message = format!(r#"{{"id":"{response}","model":"m-1","content":[{block}]}}"#);
    line(uuid, parent, &format!(r#""type":"assistant","message":{message}"#))
}

/// A call whose id is its uuid.
fn call(id: &str, parent: &str, response: &str) -> String {
    let input = r#"{"file_path":"/notes"}"#;
    block(
        id,
        parent,
        response,
        &format!(r#"{{"type":"tool_use","id":"{id}","name":"Read","input":{input}}}"#),
    )
}

/// The result of a call, whose uuid and text are the call's id in capitals.
fn result(call: &str) -> String {
    let text = call.to_uppercase();
    let block = format!(r#"{{"type":"tool_result","tool_use_id":"{call}","content":"{text}"}}"#);
    line(&text, call, &format!(r#""type":"user","message":{{"content":[{block}]}}"#))
}

fn system(uuid: &str, parent: &str, subtype: &str, more: &str) -> String {
    line(uuid, parent, &format!(r#""type":"system","subtype":"{subtype}",{more}"#))
}

fn attachment(uuid: &str, parent: &str, rest: &str) -> String {
    line(uuid, parent, &format!(r#""type":"attachment","attachment":{rest}"#))
}

fn opening() -> String {
    [prompt("p", ""), call("a", "p", "1"), result("a")].concat()
}

fn in_session(transcript: &str, session: &str) -> String {
    transcript.replace(r#""sessionId":"s""#, &format!(r#""sessionId":"{session}""#))
}

fn reasons(store: &Store) -> Vec<String> {
    column(&store.of_kind("compaction"), "reason")
}

#[test]
fn a_call_and_its_result_keep_every_field() {
    let facts = r#""timestamp":"2027-01-02T02:00:00Z","version":"2.1.0","cwd":"/app","new":1"#;
    let thinking = block("t", "p", "1", r#"{"type":"thinking","thinking":"Look."}"#);
    let answer = with(result("a"), r#""toolUseResult":{"lines":1}"#);
    let store =
        store_of(&[prompt("p", ""), thinking, with(call("a", "t", "1"), facts), answer].concat());
    assert_event(
        store.get("a"),
        r#"{"kind":"decision","run_id":"s","id":"a","type":"tool_call","reasoning":"Look.",
            "timestamp":"2027-01-02T02:00:00Z","agent":{"id":"claude-code","version":"2.1.0"},
            "model":{"id":"m-1"},"action":{"tool":"Read","args":{"file_path":"/notes"}},
            "metadata":{"uuid":"a","parent_uuid":"t","cwd":"/app"},
            "raw":{"new":1,"message":{"id":"1","model":"m-1"}}}"#,
    );
    assert_event(
        store.get("result-a"),
        r#"{"kind":"outcome","run_id":"s","id":"result-a","decision_id":"a","result":"A",
            "uri":"file:///notes","agent":{"id":"claude-code"},
            "metadata":{"uuid":"A","parent_uuid":"a"},"raw":{"toolUseResult":{"lines":1}}}"#,
    );
}

#[test]
fn parallel_calls_see_none_of_their_results_and_the_next_call_sees_all() {
    let more =
        [call("b", "A", "1"), call("c", "b", "1"), result("c"), result("b"), call("d", "B", "2")];
    let store = store_of(&(opening() + &more.concat()));
    assert_eq!(store.window("b"), ["p"]);
    assert_eq!(store.window("c"), ["p"]);
    assert_eq!(store.window("d"), ["p", "A", "C", "B"]);
    assert!(reasons(&store).is_empty());
}

#[test]
fn a_rewind_hides_the_abandoned_branch_but_keeps_its_calls() {
    let first = [prompt("q", "A"), call("b", "q", "2"), result("b")].concat();
    let second = [prompt("r", "A"), call("c", "r", "3"), prompt("t", ""), call("d", "t", "4")];
    let store = store_of(&(opening() + &first + &second.concat()));
    assert_eq!(store.window("b"), ["p", "A", "q"]);
    assert_eq!(store.window("c"), ["p", "A", "r"]);
    assert_eq!(store.window("d"), ["t"]);
    assert_eq!(reasons(&store), ["rewind", "rewind"]);
}

#[test]
fn a_compaction_leaves_its_summary_and_the_preserved_lines() {
    for (metadata, window) in [
        ("{}", &["summary"][..]),
        (r#"{"preservedMessages":{"uuids":["a","A"]}}"#, &["A", "summary"]),
        (r#"{"preservedSegment":{"headUuid":"a","tailUuid":"A"}}"#, &["A", "summary"]),
    ] {
        let boundary =
            system("k", "", "compact_boundary", &format!(r#""compactMetadata":{metadata}"#));
        let summary = with(prompt("summary", "k"), r#""isCompactSummary":true"#);
        let store = store_of(&[opening(), boundary, summary, call("b", "summary", "2")].concat());
        assert_eq!(store.window("b"), window);
        assert_eq!(reasons(&store), ["compaction"]);
    }
}

#[test]
fn a_microcompaction_drops_the_results_that_it_lists() {
    let listed = r#""microcompactMetadata":{"compactedToolIds":["a"]}"#;
    let boundary = system("k", "B", "microcompact_boundary", listed);
    let store = store_of(
        &[opening(), call("b", "A", "2"), result("b"), boundary, call("c", "k", "3")].concat(),
    );
    assert_eq!(store.window("b"), ["p", "A"]);
    assert_eq!(store.window("c"), ["p", "B"]);
    assert_eq!(reasons(&store), ["microcompaction"]);
}

#[test]
fn going_back_and_forth_costs_the_same_however_long_the_window_is() {
    let (mut transcript, mut tips) = (opening(), ["A".to_owned(), "A".to_owned()]);
    for turn in 0..60 {
        let (asked, id, tip) = (format!("q{turn}"), format!("c{turn}"), &mut tips[turn % 2]);
        let listed = format!(r#""microcompactMetadata":{{"compactedToolIds":["{id}"]}}"#);
        transcript += &[prompt(&asked, tip), call(&id, &asked, &id), result(&id)].concat();
        *tip = format!("k{turn}");
        transcript += &system(tip, &id.to_uppercase(), "microcompact_boundary", &listed);
    }
    let store = store_of(&transcript);
    let prompts = (1..60).step_by(2).map(|turn| format!("q{turn}"));
    assert_eq!(
        store.window("c59"),
        Vec::from_iter(["p".into(), "A".into()].into_iter().chain(prompts))
    );
    for change in store.of_kind("compaction") {
        assert!(change["ids"].items().len() + change["without"].items().len() <= 1, "{change:?}");
    }
}

#[test]
fn a_missing_parent_is_a_gap_but_a_late_one_is_not() {
    let early =
        attachment("x", "y", r#"{"type":"new"}"#) + &attachment("y", "A", r#"{"type":"new"}"#);
    let store = store_of(&[opening(), early, call("b", "x", "2"), call("c", "lost", "3")].concat());
    assert_eq!(column(&store.of_kind("event"), "type"), ["new", "new", "gap"]);
    assert_eq!(store.get("gap-lost")["missing"], "lost".into());
    assert_eq!(store.window("c"), ["p", "A"]);
}

#[test]
fn only_what_a_human_typed_is_a_user_prompt() {
    let user =
        |uuid, text| line(uuid, "p", &format!(r#""type":"user","message":{{"content":{text}}}"#));
    let lines = [
        prompt("p", ""),
        with(prompt("q", "p"), r#""isMeta":true"#),
        with(prompt("r", "p"), r#""origin":{"kind":"channel"}"#),
        user("1", r#""<task-notification>done""#),
        user("2", r#""<bash-stdout>ok""#),
        user("3", r#"[{"type":"text","text":"<ide_selection>x"},{"type":"text","text":"Fix it"}]"#),
        attachment("4", "3", r#"{"type":"instructions"},"rendered":[{"content":"Be brief"}]"#),
        attachment("5", "4", r#"{"type":"new"},"rendered":[{"content":"Hello"}]"#),
        attachment("6", "5", r#"{"type":"queued_command","commandMode":"prompt","prompt":"Stop"}"#),
        attachment(
            "7",
            "6",
            r#"{"type":"hook_success","hookEvent":"PostToolUse","content":"unseen"}"#,
        ),
        call("a", "7", "1"),
    ];
    let store = store_of(&lines.concat());
    assert_eq!(
        column(&store.of_kind("context"), "source_type").join(" "),
        "user_prompt harness message agent_report command_output ide user_prompt \
         project_instructions attachment user_prompt"
    );
    assert_eq!(store.window("a")[2..], ["<ide_selection>x", "Fix it", "Be brief", "Hello", "Stop"]);
}

#[test]
fn the_recorded_request_gives_the_system_prompt_and_tool_schemas() {
    let request = |name: &str| {
        let shape =
            format!(r#"{{"system":"{name}","tools":[{{"name":"Read","description":"{name}"}}]}}"#);
        format!(
            r#"{{"type":"api-request-shape","shapeHash":"{name}","shape":{shape}}}
               {{"type":"api-request","shapeHash":"{name}","id":"{name}"}}
            "#
        )
    };
    let first = request("old") + &with(call("a", "p", "1"), r#""requestRef":"old""#);
    let second = request("new") + &with(call("b", "A", "2"), r#""requestRef":"new""#);
    let store = store_of(&[prompt("p", ""), first, result("a"), second].concat());
    assert_eq!(store.window("a"), ["p", "old"]);
    assert_eq!(store.window("b"), ["p", "A", "new"]);
    assert_eq!(store.get("b")["action"]["tool_schema"]["description"], "new".into());
}

#[test]
fn the_usage_of_a_response_is_counted_once() {
    let used = |line: String, output| {
        let usage =
            format!(r#""input_tokens":2,"cache_read_input_tokens":8,"output_tokens":{output}"#);
        line.replace(r#""model""#, &format!(r#""usage":{{{usage}}},"model""#))
    };
    let calls =
        [used(call("a", "p", "1"), 1), used(call("b", "a", "1"), 1), used(call("c", "b", "1"), 5)];
    assert_eq!(
        column(&store_of(&(prompt("p", "") + &calls.concat())).of_kind("decision"), "token_usage"),
        [r#"{"input":10,"output":1}"#, "null", r#"{"input":0,"output":4}"#]
    );
}

#[test]
fn a_call_in_a_file_gets_the_permission_that_its_result_states() {
    let denial = with(result("a"), r#""permissionDecision":{"decision":"reject","source":"hook"}"#);
    let mut store = Store::default();
    store.import_from(
        Some(Path::new("s.jsonl")),
        &[prompt("p", ""), call("a", "p", "1"), denial].concat(),
    );
    assert_eq!(column(&store.events, "kind"), ["context", "decision", "outcome"]);
    assert_eq!(store.get("a")["policy"], json(r#"{"decision":"deny","source":"hook"}"#));
    assert_eq!(store.get("a")["human"], json(r#"{"mode":"none"}"#));
    assert_eq!(store.get("result-a")["error"], "denied by a hook".into());
}

#[test]
fn a_fork_cites_the_lines_that_it_copied() {
    let fork = in_session(&[opening(), prompt("q", "A"), call("b", "q", "2")].concat(), "fork");
    assert_eq!(column(&store_of(&fork).of_kind("decision"), "id"), ["a", "b"]);
    for inputs in [[opening(), fork.clone()], [fork, opening()]] {
        let mut store = Store::default();
        inputs.iter().for_each(|input| _ = store.import(input));
        assert_eq!(column(&store.of_kind("decision"), "id"), ["a", "b"]);
        assert_eq!(store.get("b")["run_id"], "fork".into());
        assert_eq!(store.window("b"), ["p", "A", "q"]);
        assert_eq!(inputs.map(|input| store.import(&input)), [0, 0]);
    }
}

#[test]
fn a_session_may_continue_another_in_the_same_file() {
    let store =
        store_of(&(opening() + &in_session(&(prompt("q", "A") + &call("b", "q", "2")), "next")));
    assert_eq!(store.window("b"), ["p", "A", "q"]);
    assert_eq!(reasons(&store), ["fork"]);
}

#[test]
fn an_unrelated_session_with_the_same_ids_is_no_fork() {
    let mut store = store_of(&opening());
    let other =
        in_session(&opening(), "other").replace(r#""uuid""#, r#""timestamp":"2027-01-02","uuid""#);
    assert_eq!(store.import(&other), 3);
}

#[test]
fn a_growing_transcript_only_adds() {
    let mode = "{\"type\":\"mode\",\"sessionId\":\"s\"}\n".to_owned();
    let lines = [
        mode.clone(),
        prompt("p", ""),
        call("a", "p", "1"),
        result("a"),
        mode,
        call("b", "a", "1"),
        prompt("q", "p"),
    ];
    let mut store = Store::default();
    (1..=lines.len()).for_each(|count| _ = store.import(&lines[..count].concat()));
    assert_eq!(store.events, store_of(&lines.concat()).events);
    assert_eq!(store.events.len(), 8);
}

#[test]
fn a_line_written_twice_counts_once_and_a_reused_call_id_gets_a_suffix() {
    let again = call("a", "A", "2").replace(r#""uuid":"a""#, r#""uuid":"x""#);
    let store = store_of(&[opening(), opening(), again].concat());
    assert_eq!(column(&store.of_kind("decision"), "id"), ["a", "a-2"]);
}

#[test]
fn bookkeeping_waits_for_its_session() {
    let summary = "{\"type\":\"summary\",\"leafUuid\":\"x\"}\n";
    assert_eq!(
        column(&store_of(&(summary.to_owned() + &prompt("p", ""))).events, "run_id"),
        ["s", "s"]
    );
    let mut store = Store::default();
    store.import_from(Some(Path::new("logs/named.jsonl.zst")), summary);
    assert_eq!(column(&store.events, "run_id"), ["named"]);
}

#[test]
fn a_sub_agent_is_one_run_whichever_file_it_came_from() {
    let lines = [prompt("task", ""), call("b", "task", "2"), result("b")];
    let own_file =
        lines.clone().map(|line| with(line, r#""isSidechain":true,"agentId":"7""#)).concat();
    let progress = lines.iter().enumerate().map(|(n, nested)| {
        let data =
            format!(r#"{{"type":"agent_progress","agentId":"7","message":{}}}"#, nested.trim());
        line(
            &n.to_string(),
            "a",
            &format!(r#""type":"progress","parentToolUseID":"a","data":{data}"#),
        )
    });
    let parent = [
        prompt("p", ""),
        call("a", "p", "1"),
        progress.collect(),
        result("a"),
        call("c", "A", "3"),
    ];
    let mut store = store_of(&parent.concat());
    assert_eq!(store.import(&own_file), 0);
    assert_eq!(store.get("b")["parent_run_id"], "s".into());
    assert_eq!(store.get("b")["run_id"], "agent-7-s".into());
    assert_eq!(store.get("result-a")["sub_run_id"], "agent-7-s".into());
    assert_eq!(column(&store.of_kind("context"), "source_type"), ["user_prompt", "agent_prompt"]);
    assert_eq!(store.window("b"), ["task"]);
    assert_eq!(store.window("c"), ["p", "A"]);
}

#[test]
fn inline_sidechains_are_told_apart_and_linked_by_their_prompts() {
    let launch = block(
        "a",
        "p",
        "1",
        r#"{"type":"tool_use","id":"a","name":"Task","input":{"prompt":"y"}}"#,
    );
    let side = [prompt("x", ""), prompt("y", ""), call("b", "x", "2"), call("c", "y", "3")];
    let side = side.map(|line| with(line, r#""isSidechain":true"#)).concat();
    let store = store_of(&[prompt("p", ""), launch, side, result("a")].concat());
    assert_eq!([store.window("b"), store.window("c")], [["x"], ["y"]]);
    assert_eq!(store.get("result-a")["sub_run_id"], store.get("c")["run_id"]);
}
