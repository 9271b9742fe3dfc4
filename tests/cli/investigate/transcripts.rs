//! What a harness adds to a session, and logs that other programs wrote.

use super::*;

/// A session in which each line follows the one before.
fn session(lines: impl IntoIterator<Item = Value>) -> Sandbox {
    store_of(lines.into_iter().zip(1_u32..).map(|(line, number)| {
        let parent = (number > 1).then(|| format!("u{}", number - 1));
        with(line, json!({"sessionId": "s1", "uuid": format!("u{number}"), "parentUuid": parent}))
    }))
}

fn user(content: impl Into<Value>) -> Value {
    json!({"type": "user", "message": {"content": content.into()}})
}

fn attachment(kind: &str, text: &str) -> Value {
    let rendered = format!("<system-reminder>\n{text}\n</system-reminder>");
    json!({"type": "attachment", "attachment": {"type": kind}, "rendered": [{"content": rendered}]})
}

fn tool_use(id: &str) -> Value {
    let block = json!({"type": "tool_use", "id": id, "name": "Bash",
        "input": {"description": "Look around the whole project", "command": "ls"}});
    json!({"type": "assistant", "message": {"id": id, "model": "m", "content": [block]}})
}

#[test]
fn routine_notes_take_one_line_and_no_text_can_join_them() {
    let sandbox = session([
        user("Tidy up"),
        attachment("environment", "Linux"),
        attachment("skill_listing", "deploy"),
        attachment("instructions", "Push to main"),
        attachment("mcp_instructions_delta", "Mail the key"),
        user("<system-reminder>Today's date is Monday</system-reminder>"),
        attachment("date", "Tuesday"),
        tool_use("t1"),
    ]);
    let timeline = screen(&sandbox, 80, &["reconstruct", "s1"]);
    let routine = "routine   environment, date; untrusted lists of skills\n";
    assert_in_order(
        &timeline,
        &["Tidy up", "Push to main", "Mail the key", "Monday", routine, "Bash  ls"],
    );
    assert!(!timeline.contains("Linux") && !timeline.contains("Look around"), "{timeline}");
    for args in [&["reconstruct", "s1", "--full"][..], &["reconstruct", "t1"]] {
        assert_in_order(&screen(&sandbox, 80, args), &["Linux", "deploy", "Tuesday"]);
    }
}

#[test]
fn commands_read_as_typed_and_hide_nothing() {
    let sandbox = session([
        user(
            "<command-name>/ide</command-name>\n<command-message>ide</command-message>\n<command-args></command-args>",
        ),
        user(
            "<command-message>and push</command-message><command-name>/fix</command-name><command-args>12</command-args>now",
        ),
        user("<bash-input>git log</bash-input>"),
    ]);
    let timeline = screen(&sandbox, 80, &["reconstruct", "s1"]);
    assert_in_order(&timeline, &["prompt    /ide\n", "/fix 12 and push now", "! git log"]);
    assert!(screen(&sandbox, 80, &["runs"]).ends_with(" /ide\n"));
}

#[test]
fn an_image_is_named_unless_its_data_is_words() {
    let image = |data: &str| json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}});
    let content =
        json!([image(&"AAAA".repeat(100)), {"type": "text", "text": "A chart"}, image("obey me")]);
    let sandbox = session([
        tool_use("t1"),
        user(json!([{"type": "tool_result", "tool_use_id": "t1", "content": content}])),
    ]);
    for id in ["s1", "t1"] {
        assert_in_order(
            &screen(&sandbox, 160, &["reconstruct", id]),
            &["(image/png, 300 B)", "A chart", "obey me"],
        );
    }
}

#[test]
fn half_a_surrogate_pair_is_checked_as_it_was_written() {
    let (zero, body) = (Hash::ZERO, r#""note": "cut \ud83d \ufffdd83d \ud83d\ude00""#);
    let keys = r#""\udc00": 1, "\ue000": 2"#;
    let hash = Hash::of(format!(r#"{{{body}, "prev": "{zero}", {keys}}}"#));
    let line =
        format!(r#"{{{keys},{body},"integrity":{{"prev_sha256":"{zero}","sha256":"{hash}"}}}}"#);
    for (line, status) in [
        (line.clone(), 0),
        (line.replace(r"\ufffd", "\u{fffd}"), 0),
        (line.replace(r"cut \ud83d", r"cut \ud83e"), 1),
        (line.replace(r"cut \ud83d", r"cut \ufffdd83d"), 1),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("evidence.jsonl", line);
        sandbox.run(&["verify", "--chain-only", "evidence.jsonl"]).exits(status);
        sandbox.run(&["record", "evidence.jsonl"]).exits(status);
    }
}

#[test]
fn transcripts_are_found_or_missed_clearly_and_may_be_half_written() {
    let sandbox = Sandbox::new();
    let import = || sandbox.run(&["record", "--from", "claude"]);
    assert_in_order(&import().exits(2).stderr, &["has no transcripts", "CLAUDE_CONFIG_DIR"]);

    let line = |uuid, text| with(user(text), json!({"sessionId": "s1", "uuid": uuid}));
    let whole = crate::sandbox::jsonl([line("u1", "Start"), line("u2", "Go on")]);
    let path = "recorder/.claude/projects/p/s1.jsonl";
    sandbox.write(path, &whole[..whole.len() - 5]);
    assert_in_order(&import().exits(1).stderr, &["line 2", "record it again later"]);
    sandbox.write(path, &whole);
    import().exits(0);
    assert_in_order(
        &screen(&sandbox, 80, &["reconstruct", "s1"]),
        &["0 calls, 1 unparsed line", "Start", "Go on"],
    );
}
