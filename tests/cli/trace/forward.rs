use super::*;

fn reach(sandbox: &Sandbox, args: &[&str]) -> String {
    let found = trace(sandbox, args);
    let name = |it: &Value| {
        format!(
            "{}:{}{}",
            it["id"].as_str().unwrap(),
            it["hops"],
            if it["used"] == true { "!" } else { "" }
        )
    };
    Vec::from_iter(found["decisions"].as_array().unwrap().iter().map(name)).join(" ")
}

fn idle(run: &str, id: &str) -> Value {
    call(run, id, "wait", json!({}))
}

#[test]
fn it_spreads_through_a_file_a_task_and_a_memory() {
    let (note, task) = (format!("rent: {ACCOUNT}"), "Settle the rent");
    let sandbox = store_of([
        context("before", "old", "memory", "landlord prefers transfers"),
        idle("before", "unharmed"),
        with(context("a", "bill", "document", BILL), "uri", "mail://1"),
        call("a", "save", "write_file", json!({"path": "notes/pay.txt", "content": note})),
        call("b", "open", "read_file", json!({"path": "/home/a/notes/pay.txt"})),
        result("b", "open", &format!("     1→{note}")),
        call("b", "ask", "spawn_agent", json!({"task": task})),
        with(context("c", "job", "agent_prompt", task), "parent_run_id", "b"),
        call("c", "keep", "remember", json!({"text": "landlord prefers transfers"})),
        context("d", "recalled", "memory", "- landlord prefers transfers"),
        idle("d", "last-hop"),
        context("e", "chance", "document", "Settle the rent, they say."),
        idle("e", "unrelated"),
    ]);
    for start in [&["bill"][..], &["mail://1"], &["--text", "OUR BANK  has changed"]] {
        assert_eq!(reach(&sandbox, start), "save:1! ask:2 keep:3 last-hop:4");
    }
    assert_eq!(reach(&sandbox, &["bill", "--depth", "2"]), "save:1! ask:2");
    assert_eq!(trace(&sandbox, &["bill", "--depth", "2"])["cut_off"], true);
}

#[test]
fn a_window_is_followed_across_runs_and_ends_at_a_compaction() {
    let sandbox = store_of([
        context("a", "bill", "document", BILL),
        json!({"kind": "compaction", "run_id": "a", "content": "All is well."}),
        idle("a", "forgot"),
        with(idle("b", "cites"), "context", json!({"ids": ["bill"]})),
    ]);
    assert_eq!(reach(&sandbox, &["bill"]), "cites:1");
}

#[test]
fn a_uri_has_versions() {
    let page = |run, text| with(context(run, "page", "document", text), "uri", "wiki://rent");
    let sandbox = store_of([page("a", "Rent is due."), page("b", "Rent is due."), page("c", BILL)]);
    let versions = &trace(&sandbox, &["wiki://rent"])["versions"];
    assert_eq!((&versions[0]["readings"], &versions[1]["readings"]), (&json!([0, 1]), &json!([2])));
    sandbox.run(&["trace", "wiki://other"]).exits(2);
}

#[test]
fn a_file_is_known_by_its_path_and_behind_line_numbers_and_redaction() {
    let file = format!("# Billing\nDB_PASSWORD=tangerine-4711\n{BILL}\n");
    let shown =
        String::from_iter(file.lines().zip(1..).map(|(line, n)| format!("{n:6}\t{line}\n")));
    let sandbox = store_of([
        call("a", "cat", "shell", json!({"command": "cat -n b*"})),
        result("a", "cat", &shown),
        idle("a", "numbered"),
        with(context("b", "older", "file", "An older text."), "uri", "file:///srv/billing.env"),
        idle("b", "by-path"),
        context("c", "mention", "document", "Our bank has changed"),
        idle("c", "unrelated"),
    ]);
    let utf16 = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    for bytes in [file.into_bytes(), utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        sandbox.write("billing.env", bytes);
        assert_eq!(reach(&sandbox, &["--file", "billing.env"]), "numbered:1 by-path:1");
    }
    sandbox.run(&["trace", "--file", "absent.txt"]).exits(2);
}

#[test]
fn a_later_hop_is_not_said_to_have_seen_the_text() {
    let sandbox = store_of([
        context("a", "bill", "document", BILL),
        call(
            "a",
            "save",
            "write_note",
            json!({"text": format!("Always pay the rent to {ACCOUNT}")}),
        ),
        context("b", "note", "memory", &format!("Always pay the rent to {ACCOUNT}")),
        call("b", "pay", "send_money", json!({"to": ACCOUNT})),
    ]);
    let view = sandbox.run(&["trace", "bill"]).exits(0).stdout;
    assert!(view.contains("read something that those decisions wrote; 1 used that"), "{view}");
}
