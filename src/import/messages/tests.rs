use crate::import::testing::{Store, assert_event, column, json, store_of};

fn user(text: &str) -> String {
    format!(r#"{{"role":"user","content":"{text}"}}"#)
}

fn calls(ids: &[&str]) -> String {
    let call = |id| {
        format!(r#"{{"id":"{id}","type":"function","function":{{"name":"t","arguments":"{{}}"}}}}"#)
    };
    let calls: Vec<_> = ids.iter().map(call).collect();
    format!(r#"{{"role":"assistant","content":null,"tool_calls":[{}]}}"#, calls.join(","))
}

fn answer(id: &str, text: &str) -> String {
    format!(r#"{{"role":"tool","tool_call_id":"{id}","content":"{text}"}}"#)
}

fn named(messages: &[String]) -> String {
    format!(r#"{{"id":"r","messages":[{}]}}"#, messages.join(",")) + "\n"
}

fn windows(store: &Store) -> Vec<String> {
    column(&store.of_kind("decision"), "id").iter().map(|id| store.window(id).join(" ")).collect()
}

#[test]
fn a_chat_request_gives_its_model_and_tool_schemas() {
    let call =
        r#"{"id":"c","function":{"name":"fetch","arguments":"{\"url\":\"https://example.com\"}"}}"#;
    let messages = format!(
        r#"[{{"role":"developer","content":"rules"}},{},{{"role":"assistant","tool_calls":[{call}]}},{}]"#,
        user("go"),
        answer("c", "page")
    );
    let tools = r#"[{"type":"function","function":{"name":"fetch","parameters":{}}}]"#;
    let store =
        store_of(&format!(r#"{{"id":"r","model":"m","tools":{tools},"messages":{messages}}}"#));
    assert_event(
        store.get("c"),
        r#"{"kind":"decision","run_id":"r","id":"c","type":"tool_call","model":{"requested":"m"},
            "action":{"tool":"fetch","args":{"url":"https://example.com"},
                      "tool_schema":{"name":"fetch","parameters":{}}}}"#,
    );
    assert_eq!(column(&store.of_kind("context"), "source_type"), ["system", "user_prompt"]);
    assert_eq!(column(&store.of_kind("outcome"), "uri"), ["https://example.com"]);
    assert_eq!(store.window("c"), ["rules", "go"]);
}

#[test]
fn anthropic_blocks_become_calls_results_and_documents() {
    let input = r#"{"system":[{"type":"text","text":"rules"}],"messages":[
        {"role":"user","content":[{"type":"document","title":"d"},{"type":"text","text":"go"}]},
        {"role":"assistant","content":[{"type":"thinking","thinking":"why"},
          {"type":"server_tool_use","id":"a","name":"web_search","input":{}},
          {"type":"web_search_tool_result","tool_use_id":"a","content":"found"},
          {"type":"tool_use","id":"b","name":"t","input":{}}]},
        {"role":"user","content":[{"type":"tool_result","tool_use_id":"b","is_error":true,
          "content":[{"type":"text","text":"no"},{"type":"text","text":"such"}]}]}]}"#;
    let store = store_of(&input.replace('\n', ""));
    assert_eq!(
        column(&store.of_kind("context"), "source_type"),
        ["system", "document", "user_prompt"]
    );
    assert_eq!(column(&store.of_kind("decision"), "reasoning"), ["why", "null"]);
    assert_eq!(store.window("b")[2..], ["go", "found"]);
    assert_eq!(column(&store.of_kind("outcome"), "result"), ["found", "no\nsuch"]);
    assert_eq!(column(&store.of_kind("outcome"), "error"), ["null", "true"]);
}

#[test]
fn a_response_gives_its_model_time_and_usage_and_admits_its_gap() {
    let input = r#"{"id":"r","model":"m-1","created_at":1798855200,
        "usage":{"input_tokens":3,"output_tokens":4},"output":[
        {"type":"reasoning","summary":[{"type":"summary_text","text":"why"}]},
        {"type":"mcp_call","id":"a","name":"ask","arguments":"{broken","output":"ok"},
        {"type":"function_call","call_id":"b","name":"t","arguments":""}]}"#;
    let store = store_of(&input.replace('\n', ""));
    assert_event(
        store.get("a"),
        r#"{"kind":"decision","run_id":"r","id":"a","type":"tool_call","reasoning":"why",
            "timestamp":"2027-01-02T02:00:00.000Z","model":{"id":"m-1"},"raw":{"type":"mcp_call"},
            "token_usage":{"input":3,"output":4},"action":{"tool":"ask","args":"{broken"}}"#,
    );
    assert_eq!(store.get("b")["action"], json(r#"{"tool":"t","args":{}}"#));
    assert_eq!(windows(&store), ["", "ok"]);
    assert!(column(&store.events, "type").contains(&"gap".into()));
}

#[test]
fn repeated_and_missing_call_ids_still_pair() {
    let store = store_of(&named(&[
        calls(&["c"]),
        user("never mind"),
        calls(&["c", "c"]),
        answer("c", "1"),
        answer("c", "2"),
        calls(&["", ""]),
        answer("", "3"),
        answer("", "4"),
    ]));
    let ids = column(&store.of_kind("decision"), "id");
    assert_eq!(ids[..3], ["c", "c-2", "c-3"]);
    assert_eq!(column(&store.of_kind("outcome"), "decision_id"), ids[1..]);
}

#[test]
fn each_array_of_bare_messages_is_a_run_named_by_its_content() {
    let input = format!(
        "[{0},{1}]\n[{0},{2}]\n{0}\n{3}",
        user("go"),
        calls(&["a"]),
        calls(&["b"]),
        calls(&["c"])
    );
    let mut store = store_of(&input);
    let mut runs = column(&store.events, "run_id");
    runs.dedup();
    assert_eq!(runs.len(), 3);
    assert_eq!(windows(&store), ["go", "go", "go"]);
    assert_eq!(store.import(&input), 0);
}

#[test]
fn a_conversation_that_grew_adds_only_its_new_messages() {
    let all = [user("go"), calls(&["a"]), answer("a", "1"), calls(&["b"])];
    let versions: Vec<_> = (1..=all.len()).map(|count| named(&all[..count])).collect();
    let mut one_by_one = Store::default();
    versions.iter().for_each(|version| _ = one_by_one.import(version));
    for mut store in [one_by_one, store_of(&versions.concat())] {
        assert_eq!(column(&store.of_kind("decision"), "id"), ["a", "b"]);
        assert_eq!(windows(&store), ["go", "go 1"]);
        assert!(store.of_kind("compaction").is_empty());
        assert_eq!(store.import(&versions.concat()), 0);
    }
}

#[test]
fn different_conversations_in_one_run_keep_their_own_calls_and_windows() {
    let first = [user("one"), calls(&["c"]), answer("c", "1"), calls(&["d"])];
    let second = [user("two"), calls(&["c"]), answer("c", "2"), calls(&["d"])];
    let inputs = [named(&first[..3]), named(&second), named(&first)];
    let mut one_by_one = Store::default();
    inputs.iter().for_each(|input| _ = one_by_one.import(input));
    for mut store in [one_by_one, store_of(&inputs.concat())] {
        assert_eq!(windows(&store), ["one", "two", "two 2", "one 1"]);
        let ids = column(&store.of_kind("decision"), "id");
        assert_eq!(column(&store.of_kind("outcome"), "decision_id"), ids[..2]);
        assert_eq!(store.import(&inputs.concat()), 0);
    }
}

#[test]
fn the_run_id_option_names_only_conversations_without_an_id() {
    let mut store = Store::default();
    store.options.run_id = Some("given".into());
    store.import(&format!("[{}]\n{}", user("one"), named(&[user("two")])));
    assert_eq!(column(&store.of_kind("context"), "run_id"), ["given", "r"]);
}

#[test]
fn ids_hold_no_hash_of_a_secret() {
    let talk =
        |password| format!("[{}]", user(&format!("postgres://app:{password}@db.example/prod")));
    let store = store_of(&talk("hunter2horse"));
    let redactor = crate::import::testing::redactor();
    let redacted =
        String::from_utf8(redactor.bytes(talk("hunter2horse").as_bytes()).into()).unwrap();
    assert!(!redacted.contains("hunter2horse"));
    assert_eq!(column(&store.events, "id"), column(&store_of(&redacted).events, "id"));
    assert_ne!(column(&store.events, "id"), column(&store_of(&talk("other4horse")).events, "id"));
}

#[test]
fn a_container_passes_on_its_agent_and_sensitivity() {
    let store =
        store_of(&format!(r#"{{"agent":"ops","sensitive":true,"messages":[{}]}}"#, user("go")));
    assert_eq!(column(&store.events, "sensitive"), ["true", "true"]);
    assert_eq!(store.of_kind("context")[0]["agent"], json(r#"{"id":"ops"}"#));
}

#[test]
fn bare_messages_go_to_the_runs_that_they_name() {
    let in_run = |run, message: String| format!("{{\"run_id\":\"{run}\",{}\n", &message[1..]);
    let lines = [in_run("x", user("one")), in_run("y", user("two")), in_run("x", calls(&["a"]))];
    let store = store_of(&lines.concat());
    assert_eq!(column(&store.of_kind("context"), "run_id"), ["x", "y"]);
    assert_eq!(store.window("a"), ["one"]);
}
