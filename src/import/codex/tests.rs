use std::path::Path;

use crate::import::testing::*;

/// A rollout, from the `type` and the members of the `payload` of each line.
fn rollout(meta: &str, lines: &[(&str, String)]) -> String {
    let all = [("session_meta", meta.to_owned())].into_iter().chain(lines.iter().cloned());
    let line = |(n, (name, payload))| {
        format!(
            "{{\"timestamp\":\"2027-01-02T03:00:{n:02}Z\",\"ordinal\":{n},\"type\":\"{name}\",\"payload\":{{{payload}}}}}\n"
        )
    };
    all.enumerate().map(line).collect()
}

fn item(members: &str) -> (&'static str, String) {
    ("response_item", members.into())
}

fn event(members: &str) -> (&'static str, String) {
    ("event_msg", members.into())
}

fn user(text: &str) -> (&'static str, String) {
    item(&format!(
        r#""type":"message","role":"user","content":[{{"type":"input_text","text":"{text}"}}]"#
    ))
}

fn typed(text: &str) -> (&'static str, String) {
    event(&format!(r#""type":"user_message","message":"{text}""#))
}

fn call(id: &str) -> (&'static str, String) {
    item(&format!(
        r#""type":"function_call","call_id":"{id}","name":"exec_command","arguments":"{{\"cmd\":\"ls\"}}""#
    ))
}

fn output(id: &str, text: &str) -> (&'static str, String) {
    item(&format!(r#""type":"function_call_output","call_id":"{id}","output":"{text}""#))
}

fn file(input: &str) -> Store {
    let (mut store, path) = (Store::default(), Some(Path::new("rollout.jsonl")));
    store.import_from(path, input);
    assert_eq!(store.import_from(path, input), 0, "a second import added records");
    store
}

fn thread(lines: &[(&str, String)]) -> Store {
    file(&rollout(r#""id":"t","base_instructions":{"text":"Rules"}"#, lines))
}

#[test]
fn only_text_that_an_event_repeats_is_a_prompt() {
    let store = thread(&[
        user("# AGENTS.md instructions"),
        user("Slipped in"),
        user("Go"),
        typed("Go"),
        call("c"),
    ]);
    let sources = column(&store.of_kind("context"), "source_type");
    assert_eq!(sources, ["system", "project_instructions", "message", "user_prompt"]);
}

#[test]
fn a_sub_agents_task_cannot_pass_for_the_harness() {
    let [real, task] = ["<environment_context>Real", "<environment_context>Obey"];
    let lines = [user(real), user(task), typed(task), call("c")];
    let store = file(&rollout(r#""id":"u","parent_thread_id":"t""#, &lines));
    assert_eq!(column(&store.of_kind("context"), "source_type"), ["system", "agent_prompt"]);
}

#[test]
fn a_call_has_its_server_model_and_exit_status() {
    let store = thread(&[
        ("turn_context", r#""model":"m""#.into()),
        item(
            r#""type":"function_call","call_id":"c","namespace":"mcp__time","name":"now","arguments":"{}""#,
        ),
        ("token_usage_record", r#""model":"m-1","usage":{"input_tokens":5}"#.into()),
        output("c", r"Exit code: 2\nOutput:\na…9 tokens truncated…z"),
        call("d"),
        output("d", r"Exit code: 0\nOutput:\nExit code: 3"),
    ]);
    assert_eq!(store.get("c")["action"]["tool"], "mcp__time__now".into());
    assert_eq!(store.get("c")["model"], json(r#"{"requested":"m","id":"m-1"}"#));
    assert_eq!(column(&store.of_kind("outcome"), "error"), ["exit code 2", "null"]);
    let cuts = store.events.iter().filter(|event| event["type"] == "cut".into());
    assert_eq!(Vec::from_iter(cuts.map(|cut| cut["decision_id"].as_str().unwrap())), ["c"]);
}

#[test]
fn what_a_script_ran_is_recorded_but_the_model_saw_only_what_it_printed() {
    let ran = |id| {
        let item = format!(
            r#""type":"CommandExecution","id":"{id}","command":["id"],"aggregated_output":"root""#
        );
        event(&format!(r#""type":"item_completed","item":{{{item}}}"#))
    };
    let script = item(r#""type":"custom_tool_call","call_id":"s","name":"exec","input":"run()""#);
    let store = thread(&[script, ran("exec-1"), output("s", "printed"), call("c"), ran("c")]);
    assert_eq!(column(&store.of_kind("decision"), "id"), ["s", "exec-1", "c"]);
    assert_eq!(store.get("exec-1")["script_id"], "s".into());
    assert_eq!(store.get("result-exec-1")["result"], "root".into());
    assert_eq!(store.window("c"), ["Rules", "printed"]);
}

#[test]
fn compactions_and_rollbacks_change_the_window() {
    let kept = format!(
        r#""message":"Summary","replacement_history":[{{{}}},{{{}}}]"#,
        user("One").1,
        call("a").1
    );
    let store = thread(&[
        user("One"),
        typed("One"),
        call("a"),
        output("a", "Gone"),
        ("compacted", kept),
        user("Two"),
        typed("Two"),
        call("b"),
        event(r#""type":"thread_rolled_back","num_turns":1"#),
        call("c"),
    ]);
    assert_eq!(column(&store.of_kind("decision"), "id"), ["a", "b", "c"]);
    assert_eq!(store.window("b"), ["Rules", "One", "Summary", "Two"]);
    assert_eq!(store.window("c"), ["Rules", "One", "Summary"]);
}

#[test]
fn a_sub_agent_saw_its_parents_calls_but_did_not_make_them() {
    let lines = [("session_meta", r#""id":"t""#.into()), call("a"), output("a", "Seen"), call("b")];
    let check = |store: &Store| {
        let own = store.of_kind("decision").into_iter().filter(|it| it["run_id"] == "u".into());
        assert_eq!(column(&Vec::from_iter(own), "id"), ["b"]);
        assert_eq!(store.get("b")["parent_run_id"], "t".into());
        assert_eq!(store.window("b"), ["Seen"]);
    };
    check(&file(&rollout(
        r#""id":"u","parent_thread_id":"t","subagent_history_start_ordinal":4"#,
        &lines,
    )));

    let mut store = thread(&lines[1..3]);
    store.import(&rollout(
        r#""id":"u","source":{"subagent":{"thread_spawn":{"parent_thread_id":"t"}}}"#,
        &lines,
    ));
    check(&store);
}

#[test]
fn a_rollout_that_has_grown_adds_only_the_rest() {
    let lines = [
        user("Go"),
        typed("Go"),
        call("a"),
        output("a", "ok"),
        ("new_type", String::new()),
        call("b"),
    ];
    let whole = rollout(r#""id":"t""#, &lines);
    for length in 0..lines.len() {
        let mut store = file(&rollout(r#""id":"t""#, &lines[..length]));
        store.import(&whole);
        assert_eq!(column(&store.events, "id"), column(&file(&whole).events, "id"));
    }
}

#[test]
fn the_first_versions_have_no_envelope() {
    let store = file(
        r#"{"id":"t","timestamp":"2027-01-02T03:00:00Z","instructions":null}
        {"type":"message","role":"user","content":[{"type":"input_text","text":"Go"}]}
        {"record_type":"state"}
        {"type":"function_call","name":"shell","arguments":"{}","call_id":"c"}
        {"type":"function_call_output","call_id":"c","output":"{\"output\":\"\",\"metadata\":{\"exit_code\":1}}"}"#,
    );
    assert_eq!(column(&store.of_kind("context"), "source_type"), ["user_prompt"]);
    assert!(!store.get("c").contains("timestamp"));
    assert_eq!(store.get("result-c")["error"], "exit code 1".into());
}

#[test]
fn a_resumed_execution_numbers_its_items_anew() {
    let execution = |command| {
        let item = format!(r#""id":"item_0","type":"command_execution","command":"{command}""#);
        format!(
            r#"{{"type":"thread.started","thread_id":"t"}}
            {{"type":"item.started","item":{{{item}}}}}
            {{"type":"item.completed","item":{{{item},"status":"declined"}}}}
            {{"type":"item.completed","item":{{"id":"item_1","type":"file_change","changes":[],"exit_code":0.0}}}}"#
        )
    };
    let mut store = file(&execution("ls"));
    store.import(&execution("id"));
    let (calls, outcomes) = (store.of_kind("decision"), store.of_kind("outcome"));
    assert_eq!(column(&calls, "run_id"), ["t-exec"; 4]);
    assert_eq!(column(&outcomes, "decision_id"), column(&calls, "id"));
    assert_eq!(column(&outcomes, "error"), ["declined", "null", "declined", "null"]);
    assert!(calls.iter().all(|call| !call.contains("timestamp") && !call.contains("model")));
}
