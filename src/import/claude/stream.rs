//! Rewrites the lines of `claude --output-format stream-json` as those of a transcript.

use foldhash::{HashMap, HashSet};

use crate::json::{Json, Object, Text};
use crate::object;

#[derive(Default)]
pub struct Stream {
    version: Json,
    sessions: HashSet<Text>,
    /// The calls that have no result yet.
    open_calls: HashSet<Text>,
    /// The agent that each call launched, and the tasks of those that have not spoken yet.
    agents: HashMap<Text, Text>,
    tasks: HashMap<Text, Json>,
    /// The agents whose next message is the summary of a compaction.
    compacting: HashSet<Option<Text>>,
}

/// `follows_one` settles new types of line.
pub fn is_line(fields: &Object, follows_one: bool) -> bool {
    let has = |key| fields.contains(key);
    has("session_id")
        && match fields["type"].as_str() {
            Some("system" | "result") => has("subtype"),
            Some("user" | "assistant") => !fields["message"]["content"].is_null(),
            Some("stream_event" | "rate_limit_event") => true,
            name => name.is_some() && follows_one && !has("run_id"),
        }
}

impl Stream {
    /// The transcript's lines for one of the stream's.
    pub fn rewrite(&mut self, mut line: Object) -> Vec<Object> {
        // Whole messages repeat these deltas, whose pieces would also hide a secret from redaction.
        if matches!(line["type"].as_str(), Some("stream_event" | "rate_limit_event")) {
            return Vec::new();
        }
        if line.contains("claude_code_version") {
            self.version = line["claude_code_version"].clone();
        }
        line.set_present("version", &self.version);
        line.set("streamed", true);
        line.rename("session_id", "sessionId");
        line.rename("request_id", "requestId");
        line.rename("tool_use_result", "toolUseResult");
        if !line.contains("timestamp") {
            line.rename("written_at", "timestamp");
        }
        let launch = line["parent_tool_use_id"].as_id().map(Text::from);
        let agent = launch.as_ref().map(|call| {
            let named = line["agent_id"].as_id().unwrap_or(call);
            self.agents.entry(call.clone()).or_insert_with(|| named.into()).clone()
        });
        line.set_present("agentId", agent.clone());
        let is_text = self.note_calls(&line["message"]["content"]);
        match line["type"].as_str() {
            Some("user") => self.user(&mut line, is_text, agent),
            Some("system") => self.system(&mut line, agent),
            _ => {}
        }
        // A background agent's task is only in the call that launched it.
        let opens_with_task = is_text && line["type"] == "user".into();
        let task = launch.and_then(|call| self.tasks.remove(&call)).filter(|_| !opens_with_task);
        let task = task.map(|task| {
            object! {
                "type": "user", "message": object! { "content": task }, "version": &self.version,
                "sessionId": &line["sessionId"], "agentId": &line["agentId"],
            }
        });
        let session = line["sessionId"].as_id().filter(|id| self.sessions.insert((*id).into()));
        let gap = session.map(|id| object! { "type": "gap", "sessionId": id });
        gap.into_iter().chain(task).chain([line]).collect()
    }

    /// Follows a message's calls and results, and says whether it has neither.
    fn note_calls(&mut self, content: &Json) -> bool {
        let mut is_text = true;
        for block in content.items() {
            if let Some(call) = block["tool_use_id"].as_id() {
                self.open_calls.remove(call);
            } else if let (Some(call), Some(tool)) = (block["id"].as_id(), block["name"].as_str()) {
                self.open_calls.insert(call.into());
                if matches!(tool, "Task" | "Agent") {
                    self.tasks.insert(call.into(), block["input"]["prompt"].clone());
                }
            } else {
                continue;
            }
            is_text = false;
        }
        is_text
    }

    fn user(&mut self, line: &mut Object, is_text: bool, agent: Option<Text>) {
        // Typed prompts appear only as replays, so the harness wrote any other text.
        let is_prompt = agent.is_some() || line["isReplay"].is_true();
        if self.compacting.remove(&agent) && is_text && !line["isReplay"].is_true() {
            line.set("isCompactSummary", true);
        } else if is_text && (!is_prompt || line["isSynthetic"].is_true()) {
            line.set("isMeta", true);
        }
        let [about] = line["tool_result_meta"].items() else { return };
        let (decision, is_changed) =
            (&about["permission_decision"], about["input_changed"].is_true());
        let decision = object! {
            "decision": &decision["decision"],
            "source": &decision["source"],
            "reasonType": &decision["reason_type"],
        };
        line.set_present("permissionDecision", decision.non_empty());
        line.set_present("inputChanged", is_changed.then_some(true));
    }

    fn system(&mut self, line: &mut Object, agent: Option<Text>) {
        let call = line["tool_use_id"].as_id().map(Text::from);
        let attachment = match line["subtype"].as_str().unwrap_or_default() {
            "task_started" => {
                let task = line["task_id"].as_id().map(Text::from);
                self.agents.extend(call.zip(task));
                None
            }
            "compact_boundary" => {
                self.compacting.insert(agent);
                let metadata = &line["compact_metadata"];
                let segment = &metadata["preserved_segment"];
                let ends = object! { "headUuid": &segment["head_uuid"], "tailUuid": &segment["tail_uuid"] };
                let kept = object! {
                    "preservedMessages": &metadata["preserved_messages"], "preservedSegment": ends,
                };
                line.set("compactMetadata", kept);
                None
            }
            // A task in the foreground reports through its call's result instead.
            "task_notification" if call.is_none_or(|call| !self.open_calls.contains(&call)) => {
                Some(object! {
                    "type": "queued_command", "commandMode": "task-notification",
                    "prompt": line.take("summary"),
                })
            }
            "hook_response"
                if line["outcome"] == "success".into() || line["exit_code"] == 0_u64.into() =>
            {
                Some(object! {
                    "type": "hook_success", "hookEvent": &line["hook_event"], "content": &line["stdout"],
                })
            }
            _ => None,
        };
        line.set_present("attachment", attachment);
    }
}

#[cfg(test)]
mod tests {
    use crate::import::testing::*;

    #[test]
    fn a_stream_has_each_call_once_and_says_what_it_lacks() {
        let lines = [
            r#""type":"system","subtype":"init","claude_code_version":"2.1.0""#,
            r#""type":"stream_event","event":{"type":"content_block_start","content_block":{"type":"tool_use","id":"a"}}"#,
            r#""type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"Agent","input":{"prompt":"Count"}}]}"#,
            r#""type":"system","subtype":"task_started","task_id":"0123456789abcdef","tool_use_id":"a""#,
            r#""type":"assistant","parent_tool_use_id":"a","message":{"content":[{"type":"tool_use","id":"b","name":"Bash","input":{}}]}"#,
            r#""type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a","content":"<persisted-output>2"}]}"#,
            r#""type":"user","message":{"content":"A skill's text"}"#,
            r#""type":"new_type""#,
        ];
        let line = |(n, members)| format!("{{{members},\"session_id\":\"s\",\"uuid\":\"{n}\"}}\n");
        let input = String::from_iter(lines.into_iter().enumerate().map(line));
        let mut store = store_of(&input);
        assert_eq!(store.events[0]["type"], "gap".into());
        assert_eq!(column(&store.of_kind("decision"), "run_id"), ["s", "agent-0123456789abcdef"]);
        assert_eq!(store.get("a")["agent"]["version"], "2.1.0".into());
        assert_eq!(store.window("b"), ["Count"]);
        assert_eq!(store.get("cut-result-a")["decision_id"], "a".into());
        assert_eq!(store.get("result-a")["sub_run_id"], store.get("b")["run_id"]);
        assert_eq!(column(&store.of_kind("context"), "source_type"), ["agent_prompt", "harness"]);
        assert_eq!(store.import(&input), 0);
    }
}
