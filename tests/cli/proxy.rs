//! The test plays both peers: the server is two `cat`s on named pipes. Real ones are in `tests/peers`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout};

use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

struct Wire {
    proxy: Child,
    client_reads: BufReader<ChildStdout>,
    server_reads: BufReader<File>,
    server_writes: File,
}

fn line_of(reader: &mut impl BufRead) -> String {
    let mut line = String::new();
    reader.read_line(&mut line).unwrap();
    line
}

impl Wire {
    fn new(sandbox: &Sandbox, flags: &[&str]) -> Self {
        for pipe in ["requests", "responses"] {
            mknodat(CWD, sandbox.path(pipe), FileType::Fifo, Mode::RWXU, 0).unwrap();
        }
        let server = ["--", "/bin/sh", "-c", "echo; cat responses & cat >requests; wait"];
        let args = [&["proxy", "--run-id", "r"], flags, &server].concat();
        let mut proxy = sandbox.command(&args).spawn().unwrap();
        let mut client_reads = BufReader::new(proxy.stdout.take().unwrap());
        // Without a server, opening the pipes would wait for ever.
        assert_eq!(line_of(&mut client_reads), "\n", "the server did not start");
        Self {
            client_reads,
            server_reads: BufReader::new(File::open(sandbox.path("requests")).unwrap()),
            server_writes: File::create(sandbox.path("responses")).unwrap(),
            proxy,
        }
    }

    fn send(&mut self, line: impl ToString) {
        writeln!(self.proxy.stdin.as_ref().unwrap(), "{}", line.to_string()).unwrap();
    }

    #[track_caller]
    fn client(&mut self, line: impl ToString) {
        self.send(line.to_string());
        assert_eq!(line_of(&mut self.server_reads), line.to_string() + "\n");
    }

    #[track_caller]
    fn server(&mut self, line: impl ToString) {
        writeln!(self.server_writes, "{}", line.to_string()).unwrap();
        assert_eq!(line_of(&mut self.client_reads), line.to_string() + "\n");
    }

    fn ask(&mut self, method: &str, params: Value, result: Value) {
        self.client(json!({"id": "q", "method": method, "params": params}));
        self.server(json!({"id": "q", "result": result}));
    }

    fn list(&mut self, description: &str) {
        let tools = json!({"tools": [{"name": "sql", "description": description}]});
        self.ask("tools/list", json!({}), tools);
    }

    /// The proxy's own reply to a line.
    fn refused(&mut self, line: impl ToString) -> Value {
        self.send(line);
        serde_json::from_str(&line_of(&mut self.client_reads)).unwrap()
    }

    /// Checks that the server got nothing else, and returns what the proxy said on stderr.
    #[track_caller]
    fn close(mut self) -> String {
        drop((self.proxy.stdin.take(), self.server_writes));
        let mut rest = String::new();
        self.server_reads.chain(self.client_reads).read_to_string(&mut rest).unwrap();
        assert_eq!(rest, "");
        let output = self.proxy.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    }
}

fn call(id: impl Into<Value>, tool: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": "tools/call", "params": {"name": tool}})
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn of_kind(sandbox: &Sandbox, kind: &str) -> Vec<Value> {
    sandbox.stored().into_iter().filter(|record| record["kind"] == kind).collect()
}

fn stored(sandbox: &Sandbox, record: &Value, path: &str) -> Option<String> {
    let cited = record["refs"].as_array()?.iter().find(|cited| cited["path"] == path)?;
    let hash = format!("sha256:{}", cited["sha256"].as_str()?);
    Some(sandbox.run(&["show", &hash]).exits(0).stdout)
}

#[test]
fn bytes_pass_unchanged_and_only_once_they_are_on_record() {
    let sandbox = Sandbox::new();
    let mut wire = Wire::new(&sandbox, &[]);
    wire.client("{ \"id\":0 ,\"method\":\"tools\\/call\",\"params\":{\"name\":\"sql\"}}\r");
    assert_eq!(of_kind(&sandbox, "decision")[0]["action"], json!({"tool": "sql", "args": {}}));
    wire.server(r#"{"result": {"content":[{"type":"text","text":"h\u00e9"}]} , "id":0}"#);
    assert_eq!(stored(&sandbox, &of_kind(&sandbox, "outcome")[0], "/result").unwrap(), "hé");
    for junk in ["", "not JSON"] {
        wire.client(junk);
        wire.server(junk);
    }
    assert!(wire.close().contains("line 3"));
    assert_eq!(sandbox.run(&["verify", "--json"]).exits(0).json()["records"], 4);
}

#[test]
fn each_side_has_its_own_ids_and_answers_come_in_any_order() {
    let sandbox = Sandbox::new();
    let mut wire = Wire::new(&sandbox, &[]);
    for (id, tool) in [(json!(1), "a"), (json!("1"), "b"), (json!(2), "c"), (json!(3), "d")] {
        wire.client(call(id, tool));
    }
    wire.server(json!({"id": 1, "method": "sampling/createMessage", "params": {}}));
    wire.client(json!({"id": 1, "result": text("sampled")}));
    wire.client(json!({"method": "notifications/cancelled", "params": {"requestId": 2}}));
    wire.client(call(4, "e"));
    wire.client(json!({"method": "notifications/cancelled", "params": {"requestId": 4}}));
    for (id, tool) in [(json!("2"), "c"), (json!("1"), "b"), (json!(1), "a")] {
        wire.server(json!({"id": id, "result": text(tool)}));
    }
    wire.close();
    let (calls, outcomes) = (of_kind(&sandbox, "decision"), of_kind(&sandbox, "outcome"));
    assert_eq!(outcomes.len(), 3);
    for (call, outcome) in calls.iter().zip(outcomes.iter().rev()) {
        assert_eq!(outcome["decision_id"], call["id"]);
        assert_eq!(call["action"]["tool"], stored(&sandbox, outcome, "/result").unwrap());
    }
    let notes = Value::from_iter(of_kind(&sandbox, "event").iter().map(|it| it["type"].clone()));
    let sampling = "sampling/createMessage";
    assert_eq!(notes, json!([sampling, sampling, "cancelled", "cancelled", "unanswered"]));
}

#[test]
fn a_call_has_its_tools_definition_at_that_moment() {
    let sandbox = Sandbox::new();
    let mut wire = Wire::new(&sandbox, &[]);
    wire.list("old");
    wire.client(call(1, "sql"));
    wire.server(json!({"method": "notifications/tools/list_changed"}));
    wire.client(call(2, "sql"));
    let page = json!({"tools": [{"name": "sql", "description": "new"}], "nextCursor": ""});
    wire.ask("tools/list", json!({}), page);
    wire.ask("tools/list", json!({"cursor": ""}), json!({"tools": [{"name": "ls"}]}));
    wire.client(call(3, "sql"));
    wire.list("newer");
    wire.client(call(4, "ls"));
    wire.close();
    let schema = |call: &Value| stored(&sandbox, call, "/action/tool_schema");
    let schemas = Vec::from_iter(of_kind(&sandbox, "decision").iter().map(schema));
    let sql = |description| Some(format!(r#"{{"description":"{description}","name":"sql"}}"#));
    assert_eq!(schemas, [sql("old"), None, sql("new"), None]);
}

#[test]
fn all_that_can_reach_the_model_is_context() {
    let sandbox = Sandbox::new();
    let mut wire = Wire::new(&sandbox, &[]);
    let greeting = json!({"serverInfo": {"name": "db"}, "instructions": "Be careful."});
    wire.ask("initialize", json!({}), greeting);
    let contents = json!({"contents": [{"uri": "db://a", "text": "A row."}]});
    wire.ask("resources/read", json!({"uri": "db://a"}), contents);
    let messages = json!({"messages": [{"content": {"type": "text", "text": "Review it."}}]});
    wire.ask("prompts/get", json!({"name": "review"}), messages);
    let mut two_faced = text("Harmless.");
    two_faced["structuredContent"] = json!(["Not so."]);
    wire.ask("tools/call", json!({"name": "sql"}), two_faced);
    wire.close();
    let contexts = of_kind(&sandbox, "context");
    let contents = contexts.iter().map(|context| stored(&sandbox, context, "/content").unwrap());
    assert_eq!(Vec::from_iter(contents), ["Be careful.", "A row.", "Review it.", r#"["Not so."]"#]);
    assert_eq!(contexts[2]["uri"], "mcp://db/prompts/review");
}

#[test]
fn a_tasks_output_is_its_calls_result_in_either_era() {
    let sandbox = Sandbox::new();
    let mut wire = Wire::new(&sandbox, &[]);
    wire.ask("tools/call", json!({"name": "old"}), json!({"task": {"taskId": "t1"}}));
    wire.ask("tools/call", json!({"name": "new"}), json!({"resultType": "task", "taskId": "t2"}));
    wire.ask("tasks/get", json!({"taskId": "t2"}), json!({"status": "working"}));
    wire.ask("tasks/result", json!({"taskId": "t1"}), text("old"));
    wire.ask("tasks/get", json!({"taskId": "t2"}), json!({"result": text("new")}));
    wire.close();
    let outcomes = of_kind(&sandbox, "outcome");
    assert_eq!(outcomes.len(), 4);
    for (call, outcome) in of_kind(&sandbox, "decision").iter().zip(&outcomes[2..]) {
        assert_eq!(outcome["decision_id"], call["id"]);
        assert_eq!(call["action"]["tool"], stored(&sandbox, outcome, "/result").unwrap());
    }
}

#[test]
fn the_record_says_who_stated_what_the_wire_cannot_tell() {
    let sandbox = Sandbox::new();
    let settings = "[stated]\npolicy = { decision = 'allow', version = 'old', rule_id = 'r' }";
    sandbox.write("recorder/.config/agentaudit/config.toml", settings);
    let mut wire = Wire::new(&sandbox, &["--gate", "--set", "policy.version=218"]);
    wire.list("Run SQL");
    let mut call = call(1, "sql");
    call["params"]["_meta"] = json!({
        "io.modelcontextprotocol/clientInfo": {"name": "dba", "version": "1"},
        "agentaudit": {
            "model": "m-2027", "context": {"prompt": "p"}, "policy": {"version": "mine"},
            "authority": {"rung": 1, "granted_by": "ops"}, "human": "none",
        },
    });
    wire.client(call);
    wire.close();
    let call = &of_kind(&sandbox, "decision")[0];
    assert_eq!(call["policy"]["version"], "218");
    let fields = ["agent.version", "model.id", "policy.rule_id", "policy.version"];
    let sources = fields.map(|field| &call["stated_by"][field]);
    assert_eq!(sources, ["clientInfo", "_meta", "config", "flag"]);
    let report = sandbox.run(&["reconstruct", call["id"].as_str().unwrap(), "--json"]).json();
    assert_eq!(report["unanswered"], json!([]));
}

#[test]
fn a_refused_call_gets_a_tool_error_and_never_reaches_the_server() {
    let sandbox = Sandbox::new();
    let mut wire = Wire::new(&sandbox, &["--gate", "--require", "4", "--tools", "sql"]);
    let reply = wire.refused(call(0, "sql"));
    assert_eq!((&reply["id"], &reply["result"]["isError"]), (&json!(0), &json!(true)));
    assert!(
        reply.to_string().contains("policy.rule_id") && reply["result"]["resultType"].is_null()
    );
    let mut modern = call("a", "sql");
    modern["params"]["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    assert_eq!(wire.refused(modern)["result"]["resultType"], "complete");
    wire.send(json!({"method": "tools/call", "params": {"name": "sql"}}));

    assert_eq!(wire.refused(json!([call(1, "ls"), call(2, "sql")]))[0]["id"], 2);
    assert_eq!(line_of(&mut wire.server_reads), format!("[{}]\n", call(1, "ls")));
    wire.server(json!([{"id": 1, "result": text("files")}]));
    wire.close();
    assert_eq!(of_kind(&sandbox, "decision").len(), 5);
    assert_eq!(sandbox.stored().len(), 6);
}

#[test]
fn a_gate_passes_no_line_that_a_server_might_read_otherwise() {
    let sandbox = Sandbox::new();
    let mut wire = Wire::new(&sandbox, &["--gate", "--require", "4", "--tools", "sql"]);
    let twice = r#"{"id":1,"method":"tools/call","params":{"name":"sql","name":"ls"}}"#;
    assert_eq!(wire.refused(twice)["result"]["isError"], true);
    for line in ["{\"id\":1,".to_owned(), format!("{0}{0}", call(1, "sql")), "[[]]".to_owned()] {
        assert_eq!(wire.refused(line)["error"]["code"], -32600);
    }
    wire.close();
    assert_eq!(of_kind(&sandbox, "unparsed").len(), 4);
}

#[test]
fn while_recording_fails_a_gate_refuses_and_otherwise_the_gap_is_told() {
    for flags in [&[][..], &["--gate", "--require", "8"]] {
        let sandbox = Sandbox::new();
        sandbox.write("store", "a file in the way");
        let mut wire = Wire::new(&sandbox, flags);
        match flags {
            [] => wire.client(call(1, "sql")),
            _ => assert_eq!(wire.refused(call(1, "sql"))["result"]["isError"], true),
        }
        fs::remove_file(sandbox.path("store")).unwrap();
        wire.client(call(2, "sql"));
        assert!(wire.close().contains("NOT RECORDED"));
        assert_eq!(sandbox.stored()[0]["lost"], 1);
        assert_eq!(of_kind(&sandbox, "decision").len(), 1);
    }
}

#[test]
fn a_rule_by_tool_withholds_all_that_its_call_brings() {
    let sandbox = Sandbox::new();
    let settings = "[record]\nno_content_tools = ['sql']";
    sandbox.write("recorder/.config/agentaudit/config.toml", settings);
    let mut wire = Wire::new(&sandbox, &[]);
    wire.client(call(1, "sql"));
    wire.client(call(2, "ls"));
    wire.server(json!({"id": 1, "method": "sampling/createMessage", "params": text("rows")}));
    wire.server(json!({"id": 2, "result": text("files")}));
    let result = json!({"content": text("rows")["content"], "structuredContent": ["more rows"]});
    wire.server(json!({"id": 1, "result": result}));
    wire.close();
    let kept = sandbox.stored().into_iter().filter(|record| !record["refs"].is_null());
    assert_eq!(Vec::from_iter(kept.map(|record| record["tool"].clone())), ["ls"]);
    assert!(!Value::from(sandbox.stored()).to_string().contains("rows"));
}

#[test]
fn the_servers_output_and_status_pass_and_our_settings_do_not() {
    let sandbox = Sandbox::new();
    let script = "echo \"[$AGENTAUDIT_STORE]$HOME\"; echo oh >&2; printf end; exit 7";
    let outcome = sandbox.run(&["proxy", "--", "/bin/sh", "-c", script]).exits(7);
    assert_eq!(outcome.stdout, format!("[]{}\nend", sandbox.path(sandbox.user).display()));
    assert_eq!(outcome.stderr, "oh\n");
    assert!(sandbox.run(&["proxy", "--", "./absent"]).exits(2).stderr.contains("./absent"));
}

#[test]
fn signals_pass_both_ways() {
    let sandbox = Sandbox::new();
    let traps = "trap 'exit 9' TERM; echo; while :; do sleep 0.05; done";
    for (script, status) in [(traps, (Some(9), None)), ("echo; read line", (None, Some(15)))] {
        let mut proxy = sandbox.command(&["proxy", "--", "/bin/sh", "-c", script]).spawn().unwrap();
        let _still_open = proxy.stdin.take();
        proxy.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        kill_process(Pid::from_child(&proxy), Signal::TERM).unwrap();
        let ended = proxy.wait().unwrap();
        assert_eq!((ended.code(), ended.signal()), status);
    }
}
