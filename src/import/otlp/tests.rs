use std::path::Path;

use crate::import::testing::*;
use crate::json::{Json, Object};
use crate::object;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALL: &str = "call_0123456789abcdef";

fn any_value(value: &Json) -> Object {
    match value {
        Json::Object(members) => object! { "kvlistValue": object! { "values": pairs(members) } },
        Json::Array(items) => {
            object! { "arrayValue": object! { "values": Json::from_iter(items.iter().map(any_value)) } }
        }
        Json::Number(digits) => object! { "intValue": digits.clone() },
        text => object! { "stringValue": text },
    }
}

fn pairs(members: &Object) -> Json {
    members.iter().map(|(key, value)| object! { "key": key, "value": any_value(value) }).collect()
}

fn attributes(members: &str) -> Json {
    pairs(json(&format!("{{{members}}}")).as_object().unwrap())
}

fn nanos(second: u64) -> String {
    format!("{}123456789", 1_800_000_000 + second)
}

/// A request with one span, which starts at the second `number`. A parent of 0 is none.
fn lasting(seconds: u64, number: u64, parent: u64, members: &str) -> String {
    let span = object! {
        "traceId": TRACE, "spanId": format!("{number:016x}"), "parentSpanId": format!("{parent:016x}"),
        "name": "step", "attributes": attributes(members),
        "startTimeUnixNano": nanos(number), "endTimeUnixNano": nanos(number + seconds),
    };
    format!("{{\"resourceSpans\":[{{\"scopeSpans\":[{{\"spans\":[{}]}}]}}]}}\n", Json::from(span))
}

fn span(number: u64, members: &str) -> String {
    lasting(1, number, 1, members)
}

fn with(request: String, member: &str) -> String {
    request.replace(r#""name":"step""#, &format!(r#""name":"step",{member}"#))
}

fn log(span: u64, name: &str, body: &str, members: &str) -> String {
    let record = object! {
        "traceId": TRACE, "spanId": format!("{span:016x}"), "eventName": name, "timeUnixNano": nanos(span),
        "body": any_value(&json(body)), "attributes": attributes(members),
    };
    format!(
        "{{\"resourceLogs\":[{{\"scopeLogs\":[{{\"logRecords\":[{}]}}]}}]}}\n",
        Json::from(record)
    )
}

fn text(role: &str, text: &str) -> String {
    format!(r#"{{"role":"{role}","parts":[{{"type":"text","content":"{text}"}}]}}"#)
}

fn call(id: &str, path: &str) -> String {
    let part =
        format!(r#""type":"tool_call","id":"{id}","name":"ls","arguments":{{"path":"{path}"}}"#);
    format!(r#"{{"role":"assistant","parts":[{{{part}}}]}}"#)
}

fn result(id: &str, text: &str) -> String {
    format!(
        r#"{{"role":"user","parts":[{{"type":"tool_call_response","id":"{id}","result":"{text}"}}]}}"#
    )
}

fn chat(input: &[&str], output: &str) -> String {
    let messages = format!(
        r#""gen_ai.input.messages":[{}],"gen_ai.output.messages":[{output}]"#,
        input.join(",")
    );
    format!(r#""gen_ai.operation.name":"chat",{messages}"#)
}

fn tool(id: &str, output: &str) -> String {
    format!(
        r#""gen_ai.operation.name":"execute_tool","gen_ai.tool.name":"ls","gen_ai.tool.call.id":"{id}","gen_ai.tool.call.result":"{output}""#
    )
}

fn add(store: &mut Store, requests: &[String]) -> usize {
    store.import_from(Some(Path::new("otel.jsonl")), &requests.concat())
}

fn file(requests: &[String]) -> Store {
    let mut store = Store::default();
    add(&mut store, requests);
    assert_eq!(add(&mut store, requests), 0, "a second import added records");
    store
}

fn calls(store: &Store) -> Vec<Object> {
    store.events.iter().filter(|event| event.contains("action")).cloned().collect()
}

fn last_window(store: &Store) -> Vec<String> {
    store.window(store.of_kind("decision").last().unwrap()["id"].as_str().unwrap())
}

fn gaps(store: &Store) -> Vec<String> {
    column(&store.events, "id").into_iter().filter(|id| id.starts_with("gap")).collect()
}

/// A prompt, a call, its tool's span, the answer, and last their root.
fn episode() -> Vec<String> {
    let (prompt, asked) = (text("user", "List it"), call(CALL, "/"));
    vec![
        span(
            2,
            &(chat(&[&prompt], &asked)
                + r#","gen_ai.response.model":"m-1","gen_ai.usage.input_tokens":7"#),
        ),
        span(4, &tool(CALL, "etc, as the tool had it")),
        span(6, &chat(&[&prompt, &asked, &result(CALL, "etc")], &text("assistant", "Done"))),
        lasting(9, 1, 0, r#""gen_ai.conversation.id":"talk""#),
    ]
}

#[test]
fn a_call_is_recorded_once_with_the_result_that_the_model_saw() {
    let mut requests = episode();
    requests.reverse();
    requests.push(requests[1].clone());
    let store = file(&requests);
    let decision = store.get(CALL);
    assert_eq!(decision["action"], json(r#"{"tool":"ls","args":{"path":"/"}}"#));
    assert_eq!(decision["timestamp"], "2027-01-15T08:00:03.123456Z".into());
    assert_eq!(decision["model"], json(r#"{"id":"m-1"}"#));
    assert_eq!(decision["token_usage"]["input"], 7_u64.into());
    assert_eq!(column(&store.of_kind("outcome"), "result"), ["etc"]);
    assert_eq!(column(&store.of_kind("decision"), "run_id"), ["talk", "talk"]);
    assert_eq!(last_window(&store), ["List it", "etc"]);
    assert!(store.of_kind("compaction").is_empty() && gaps(&store).is_empty());
}

#[test]
fn a_file_that_grows_or_is_rotated_anywhere_gives_each_step_once() {
    let requests = episode();
    for split in 1..requests.len() {
        for second in [&requests[..], &requests[split..]] {
            let mut store = file(&requests[..split]);
            add(&mut store, second);
            let counts = ["context", "decision", "outcome"].map(|kind| store.of_kind(kind).len());
            if second.len() == requests.len() {
                assert_eq!(counts[1..], [2, 1], "split at {split}");
                assert_eq!(last_window(&store)[0], "List it");
            }
            assert_eq!(add(&mut store, second), 0, "split at {split}");
        }
    }
}

#[test]
fn an_operation_of_any_name_counts_if_a_model_answered() {
    let members = chat(&[], &call(CALL, "/")).replace("chat", "respond");
    assert_eq!(calls(&file(&[span(2, &(members + r#","gen_ai.response.model":"m""#))])).len(), 1);
}

#[test]
fn a_window_is_what_the_request_held() {
    let [rules, first, second] =
        [text("system", "Rules"), text("user", "One"), text("user", "Two")];
    let [yes, no] = ["Yes", "No"].map(|said| text("assistant", said));
    let store = file(&[
        span(2, &chat(&[&rules, &first], &yes)),
        span(4, &chat(&[&rules, &second], &no)),
        span(6, &chat(&[&rules, &first, &yes, &first], &yes)),
    ]);
    let windows = column(&store.of_kind("decision"), "id").into_iter().map(|id| store.window(&id));
    assert_eq!(
        Vec::from_iter(windows),
        [&["Rules", "One"][..], &["Rules", "Two"], &["Rules", "One", "One"]]
    );
}

#[test]
fn calls_that_reuse_or_lack_an_id_stay_apart() {
    for id in ["call_0", ""] {
        let (prompt, a, b) = (text("user", "Go"), call(id, "/a"), call(id, "/b"));
        let [one, two, three] = ["1", "2", "3"].map(|text| result(id, text));
        let store = file(&[
            span(2, &chat(&[&prompt], &a)),
            span(4, &chat(&[&prompt, &a, &one], &b)),
            span(6, &chat(&[&prompt, &a, &one, &b, &two], &a)),
            span(8, &chat(&[&prompt, &a, &one, &b, &two, &a, &three], &text("assistant", "Done"))),
        ]);
        assert_eq!(column(&store.of_kind("outcome"), "decision_id"), column(&calls(&store), "id"));
        assert_eq!(last_window(&store), ["Go", "1", "2", "3"]);
    }
}

#[test]
fn stacked_spans_of_one_request_are_one_answer() {
    let content = chat(&[&text("user", "Go")], &text("assistant", "Done"));
    let bare = r#""gen_ai.operation.name":"chat","gen_ai.response.model":"m-1""#;
    for (outer, inner) in [
        (&*content, bare),
        (bare, &content),
        (&format!("{content},\"gen_ai.response.model\":\"m-1\""), &content),
    ] {
        let store = file(&[lasting(1, 3, 2, inner), lasting(5, 2, 0, outer)]);
        assert_eq!(column(&store.of_kind("decision"), "content"), ["Done"]);
        assert_eq!(column(&store.of_kind("decision"), "model"), [r#"{"id":"m-1"}"#]);
    }
}

#[test]
fn spans_side_by_side_are_one_answer_only_with_a_sign_of_it() {
    let said = chat(&[&text("user", "Go")], &text("assistant", "Done"));
    let answers = |requests: &[String]| file(requests).of_kind("decision").len();
    let in_scope =
        |request: String| request.replace(r#"{"spans""#, r#"{"scope":{"name":"other"},"spans""#);
    assert_eq!(answers(&[lasting(5, 2, 1, &said), span(3, &said)]), 2);
    assert_eq!(answers(&[lasting(5, 2, 1, &said), in_scope(span(3, &said))]), 1);

    let id = r#""gen_ai.response.id":"msg_0123456789abcdef""#;
    let full = format!("{},{id}", chat(&[], &call(CALL, "/")));
    assert_eq!(
        answers(&[
            lasting(5, 2, 1, &full),
            span(3, &format!(r#""gen_ai.operation.name":"chat",{id}"#))
        ]),
        1
    );
}

#[test]
fn a_retrieved_document_stays_in_the_window_that_quotes_it() {
    let found = r#""openinference.span.kind":"RETRIEVER","retrieval.documents.0.document.id":"wiki/1",
        "retrieval.documents.0.document.content":"Used","retrieval.documents.1.document.content":"Unused""#;
    let store = file(&[
        span(2, found),
        span(4, &chat(&[&text("user", "Given: Used")], &text("assistant", "So"))),
    ]);
    assert_eq!(store.of_kind("context")[0]["uri"], "wiki/1".into());
    assert_eq!(last_window(&store), ["Used", "Given: Used"]);
}

#[test]
fn an_agent_inside_a_tool_is_a_run_of_its_own() {
    let store = file(&[
        span(2, &chat(&[&text("user", "Go")], &call(CALL, "/"))),
        lasting(1, 5, 4, &chat(&[&text("user", "Task")], &text("assistant", "Report"))),
        lasting(3, 4, 1, &tool(CALL, "Report")),
    ]);
    let report = &store.of_kind("decision")[1];
    assert_eq!(report["parent_run_id"], TRACE.into());
    assert_eq!(store.of_kind("outcome")[0]["sub_run_id"], report["run_id"]);
    assert_eq!(column(&store.of_kind("context"), "source_type"), ["user_prompt", "agent_prompt"]);
}

#[test]
fn log_records_join_their_span_even_in_a_stream() {
    let choice =
        r#"{"message":{"tool_calls":[{"id":"c","function":{"name":"ls","arguments":"{}"}}]}}"#;
    let requests = [
        span(2, r#""gen_ai.operation.name":"chat","gen_ai.request.model":"m""#),
        lasting(9, 1, 0, ""),
        log(2, "gen_ai.user.message", r#"{"content":"Go"}"#, ""),
        log(2, "gen_ai.choice", choice, ""),
    ];
    for store in [file(&requests), store_of(&requests.concat())] {
        assert_eq!(store.get("c")["model"], json(r#"{"requested":"m"}"#));
        assert_eq!(store.window("c"), ["Go"]);
    }
    assert_eq!(file(&[requests.concat(), requests.concat()]).window("c"), ["Go"]);
    assert_eq!(file(&requests[2..]).window("c"), ["Go"]);
}

#[test]
fn flattened_messages_go_by_their_numbers() {
    let prompts = (0..12)
        .rev()
        .map(|n| format!(r#""gen_ai.prompt.{n}.role":"user","gen_ai.prompt.{n}.content":"{n}","#));
    let members = String::from_iter(prompts) + r#""gen_ai.completion.0.content":"Done""#;
    assert_eq!(
        last_window(&file(&[span(2, &members)])),
        Vec::from_iter((0..12).map(|n| n.to_string()))
    );
}

#[test]
fn a_tool_span_without_an_id_finds_its_call_by_the_arguments() {
    let asked = |n, path| {
        let key = format!("llm.output_messages.0.message.tool_calls.{n}.tool_call");
        format!(
            r#""{key}.id":"c{n}","{key}.function.name":"ls","{key}.function.arguments":"{{\"p\": \"{path}\"}}""#
        )
    };
    let store = file(&[
        span(2, &format!(r#""openinference.span.kind":"LLM",{},{}"#, asked(0, "a"), asked(1, "b"))),
        with(
            span(
                4,
                r#""openinference.span.kind":"TOOL","tool.name":"ls","input.value":"{\"p\":\"b\"}","output.value":"__REDACTED__""#,
            ),
            r#""status":{"code":"STATUS_CODE_ERROR","message":"gone"}"#,
        ),
    ]);
    assert_eq!(calls(&store).len(), 2);
    let outcomes = store.of_kind("outcome");
    assert_eq!(
        ["decision_id", "error", "result"].map(|key| column(&outcomes, key).concat()),
        ["c1", "gone", "null"]
    );
}

#[test]
fn what_a_limit_dropped_or_cut_is_said_and_the_rest_is_kept() {
    let remains = r#""gen_ai.prompt.3.content":"Half","gen_ai.prompt.4.role":"user","gen_ai.prompt.4.content":"Whole""#;
    let store = file(&[with(span(2, remains), r#""droppedAttributesCount":9"#)]);
    assert_eq!(
        (gaps(&store), last_window(&store)),
        (vec!["gap-dropped".into()], vec!["Whole".into()])
    );

    let whole = format!("[{},{}]", text("user", "Kept }"), text("user", "Lost"));
    let cut = Json::from(&whole[..whole.len() - 8]);
    let store = file(&[span(2, &format!(r#""gen_ai.input.messages":{cut}"#))]);
    assert_eq!(
        (gaps(&store), last_window(&store)),
        (vec!["gap-cut".into()], vec!["Kept }".into()])
    );

    assert_eq!(gaps(&file(&[span(2, r#""gen_ai.operation.name":"chat""#)])), ["gap-content"]);
}

#[test]
fn tempo_documents_and_base64_ids_are_read() {
    let request = span(2, &chat(&[&text("user", "Go")], &call(CALL, "/")))
        .replace("resourceSpans", "batches")
        .replace("scopeSpans", "instrumentationLibrarySpans")
        .replace(TRACE, "CvdlGRbNQ92ESOshHIAxnA==");
    assert_eq!(file(&[request]).get(CALL)["run_id"], TRACE.into());
}

#[test]
fn spans_that_are_their_own_ancestors_do_no_harm() {
    let store = file(&[
        lasting(1, 2, 3, &tool("a", "1")),
        lasting(1, 3, 2, &tool("b", "2")),
        lasting(1, 4, 4, &tool("c", "3")),
    ]);
    assert_eq!(column(&calls(&store), "id"), ["a", "b", "c"]);
}

#[test]
fn claude_codes_signals_of_a_call_are_gathered() {
    let event = |second, name: &str, id: &str, more: &str| {
        let members = format!(r#""session.id":"s","tool_name":"Bash","tool_use_id":"{id}",{more}"#);
        log(second, "", &format!("\"claude_code.{name}\""), &members)
    };
    let store = file(&[
        event(2, "tool_decision", "a", r#""decision":"accept","source":"user_temporary""#),
        event(3, "tool_result", "a", r#""success":"false","tool_input":"{\"command\":\"ls\"}""#),
        event(4, "tool_decision", "b", r#""decision":"reject","source":"config""#),
    ]);
    assert_eq!(store.get("a")["run_id"], "s-otel".into());
    assert_eq!(store.get("a")["action"]["args"], json(r#"{"command":"ls"}"#));
    assert_eq!(store.get("a")["human"]["mode"], "approved".into());
    assert_eq!(column(&store.of_kind("outcome"), "error"), ["true", "denied"]);
}
