//! Follows a connection of either era, and says which events each message makes.

use foldhash::{HashMap, HashSet};

use super::content::{self, Answer, Call, context, note};
use super::message::PROTOCOL_VERSION;
use super::requests::Requests;
use crate::gate::stated::{Operator, Stated};
use crate::import::blocks;
use crate::import::calls::{target_of, uri_read_by};
use crate::json::{Json, Object, Text};
use crate::object;
use crate::store::draft::random_id;

const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
/// The member of a request's `_meta` in which an agent states what the wire cannot tell.
const OUR_META: &str = "agentaudit";

/// What the client asked for, as far as the response's events depend on it.
enum Asked {
    Greeting,
    Tools { is_first_page: bool },
    Listing(Text),
    Call(Call),
    Cancelled(Call),
    Resource(Text),
    Prompt(Text),
    TaskState(Text),
    TaskResult(Text),
    Other,
}

pub struct Session {
    operator: Operator,
    /// Each side's name and version, as it gave them.
    client: Object,
    server: Object,
    asked: Requests<Asked>,
    /// The server's own requests that are on record, by their method.
    asked_by_server: Requests<Text>,
    definitions: HashMap<Text, Json>,
    /// The tools on the pages so far of the latest listing.
    listed: HashSet<Text>,
    /// How many requests for a page of tools have no response yet.
    pages_awaited: usize,
    tasks: HashMap<Text, Call>,
}

impl Session {
    /// The server goes by `program` until it gives its name.
    pub fn new(program: &str, operator: Operator) -> Self {
        let (client, asked, asked_by_server, definitions, listed, tasks) = Default::default();
        let (server, pages_awaited) = (object! { "name": program }, 0);
        Self {
            operator,
            client,
            server,
            asked,
            asked_by_server,
            definitions,
            listed,
            pages_awaited,
            tasks,
        }
    }

    /// Whether this is a call of a tool whose definition may be on its way.
    pub fn awaits_definition(&self, message: &Object) -> bool {
        let is_unknown = |tool| !self.definitions.contains_key(tool);
        self.pages_awaited > 0
            && message["method"].as_str() == Some("tools/call")
            && message["params"]["name"].as_str().is_some_and(is_unknown)
    }

    pub fn stop_awaiting(&mut self) {
        self.pages_awaited = 0;
    }

    /// A call makes one event, its decision.
    pub fn hear_client(&mut self, mut message: Object) -> Option<Object> {
        let Some(method) = message.take_id("method") else {
            let method = self.asked_by_server.answer(&message["id"])?;
            let answer = message.remove("result").or(message.remove("error"));
            return Some(self.aside(&method, "The client answered the server", answer.into()));
        };
        let mut params = message.take("params");
        let info = [&params["_meta"][CLIENT_INFO], &params["clientInfo"]];
        self.client = info.into_iter().find_map(named).unwrap_or(std::mem::take(&mut self.client));
        let text = |key: &str| Text::from(params[key].as_id().unwrap_or_default());
        let (asked, event) = match method.as_str() {
            "tools/call" => {
                let (call, decision) = self.decision(&message["id"], params.take());
                (Asked::Call(call), Some(decision))
            }
            "notifications/cancelled" => return self.cancel(&params),
            "initialize" | "server/discover" => (Asked::Greeting, None),
            "tools/list" => {
                self.pages_awaited += 1;
                (Asked::Tools { is_first_page: params["cursor"].is_null() }, None)
            }
            "prompts/list" | "resources/list" | "resources/templates/list" => {
                (Asked::Listing(method.trim_end_matches("/list").into()), None)
            }
            "resources/read" => (Asked::Resource(text("uri")), None),
            "prompts/get" => (Asked::Prompt(text("name")), None),
            "tasks/get" => (Asked::TaskState(text("taskId")), None),
            "tasks/result" => (Asked::TaskResult(text("taskId")), None),
            _ => (Asked::Other, None),
        };
        self.asked.ask(&message["id"], asked);
        event
    }

    /// The request with this id was refused, so the server will not answer it.
    pub fn withdraw(&mut self, id: &Json) {
        self.asked.withdraw(id);
    }

    pub fn hear_server(&mut self, mut message: Object) -> Vec<Object> {
        if !message.contains("result") && !message.contains("error") {
            return self.hear_request(message);
        }
        let answer = match (message.take("result"), message.take("error")) {
            (Json::Object(result), Json::Null) => Ok(self.without_server_info(result)),
            (result, Json::Null) => Ok(object! { "value": result }),
            (Json::Null, error) => Err(error),
            (result, error) => Err(object! { "result": result, "error": error }.into()),
        };
        let events = match self.asked.answer(&message["id"]) {
            Some(asked) => self.response(asked, answer),
            None => {
                let title = "The server answered a request that was not open";
                return vec![self.aside("stray", title, answer.map_or_else(|it| it, Json::from))];
            }
        };
        events.into_iter().map(|event| self.stamped(event)).collect()
    }

    /// A note for each call that is left without a result.
    pub fn unanswered(&self) -> impl Iterator<Item = Object> {
        let title = "The server ended before it answered a call";
        let note = move || note("unanswered", title, Json::Null);
        self.open_calls().map(move |call| self.stamped(call.event("event", note())))
    }

    /// A note that falls under the rules of the tool that is running. If several are, it names none
    /// of them, and so any rule by tool withholds it.
    pub fn aside(&self, kind: &str, title: &str, content: Json) -> Object {
        let open = Vec::from_iter(self.open_calls());
        let during = match open[..] {
            [] => Object::default(),
            [call] => object! { "tool": &call.tool },
            [.., latest] => object! { "decision_id": latest.id.clone() },
        };
        self.stamped(
            object! { "kind": "event" }.followed_by(note(kind, title, content)).followed_by(during),
        )
    }

    /// The request is remembered, since its response may be on its way.
    fn cancel(&mut self, params: &Json) -> Option<Object> {
        let asked = self.asked.get_mut(&params["requestId"])?;
        let Asked::Call(call) = asked else { return None };
        let note = note("cancelled", "The client cancelled a call", &params["reason"]);
        let event = call.event("event", note);
        *asked = Asked::Cancelled(call.clone());
        Some(self.stamped(event))
    }

    fn open_calls(&self) -> impl Iterator<Item = &Call> {
        self.asked.open().filter_map(|asked| match asked {
            Asked::Call(call) => Some(call),
            _ => None,
        })
    }

    fn hear_request(&mut self, mut message: Object) -> Vec<Object> {
        let (method, params) =
            (message.take_id("method").unwrap_or_default(), message.take("params"));
        let title = match (method.as_str(), &params) {
            ("sampling/createMessage", _) => "The server asked the model",
            ("elicitation/create", _) => "The server asked the user",
            ("notifications/tools/list_changed", _) => {
                self.definitions.clear();
                return Vec::new();
            }
            (method, Json::Object(state)) if method.starts_with("notifications/tasks") => {
                let task = state["taskId"].as_id().unwrap_or_default();
                let events = self.task_state(task, state.clone());
                return events.into_iter().map(|event| self.stamped(event)).collect();
            }
            _ => return Vec::new(),
        };
        self.asked_by_server.ask(&message["id"], method.clone());
        vec![self.aside(&method, title, params)]
    }

    fn response(&mut self, asked: Asked, answer: Answer) -> Vec<Object> {
        if matches!(asked, Asked::Tools { .. }) {
            self.pages_awaited = self.pages_awaited.saturating_sub(1);
        }
        match (asked, answer) {
            (Asked::Call(call) | Asked::Cancelled(call), answer) => {
                let task = answer.as_ref().ok().and_then(|result| {
                    result["task"]["taskId"].as_id().or(result["taskId"].as_id()).map(Text::from)
                });
                let mut events = call.outcome(answer);
                events[0].set("id", call.result_id());
                self.tasks.extend(task.map(|task| (task, call)));
                events
            }
            (Asked::Resource(uri), answer) => content::resources(&uri, answer),
            (Asked::Prompt(name), answer) => {
                vec![content::prompt(&self.uri(&format!("prompts/{name}")), answer)]
            }
            (Asked::TaskResult(task), answer) => self.task_result(&task, answer),
            (Asked::TaskState(task), Ok(state)) => self.task_state(&task, state),
            (Asked::Greeting, Ok(mut result)) => {
                let (uri, text) = (self.uri("instructions"), result.take_id("instructions"));
                Vec::from_iter(text.map(|text| context("mcp_instructions", &uri, text)))
            }
            (Asked::Tools { is_first_page }, Ok(mut page)) => {
                self.learn_tools(&page, is_first_page);
                vec![context("tool_listing", &self.uri("tools"), page.take("tools"))]
            }
            (Asked::Listing(what), Ok(page)) => {
                let items = page.into_iter().find(|(_, value)| !value.items().is_empty());
                Vec::from_iter(items.map(|(_, items)| context("listing", &self.uri(&what), items)))
            }
            _ => Vec::new(),
        }
    }

    fn learn_tools(&mut self, page: &Object, is_first_page: bool) {
        if is_first_page {
            self.listed.clear();
        }
        for tool in page["tools"].items() {
            let Some(name) = tool["name"].as_str() else { continue };
            self.listed.insert(name.into());
            self.definitions.insert(name.into(), tool.clone());
        }
        if page["nextCursor"].is_null() {
            self.definitions.retain(|name, _| self.listed.contains(name));
        }
    }

    /// In 2026 a task's state holds its output, once there is any.
    fn task_state(&self, task: &str, mut state: Object) -> Vec<Object> {
        match (state.take("result"), state.take("error")) {
            (Json::Object(result), _) => self.task_result(task, Ok(result)),
            (_, Json::Null) => Vec::new(),
            (_, error) => self.task_result(task, Err(error)),
        }
    }

    fn task_result(&self, task: &str, answer: Answer) -> Vec<Object> {
        if let Some(call) = self.tasks.get(task) {
            return call.outcome(answer);
        }
        // Its call was on another connection, so it could be any tool's.
        let (uri, content) = (self.uri(&format!("tasks/{task}")), answer.map(Json::from));
        let context = context("tool_response", &uri, content.unwrap_or_else(|error| error));
        vec![context.followed_by(object! { "decision_id": format!("task-{task}") })]
    }

    fn decision(&self, request_id: &Json, params: Json) -> (Call, Object) {
        let mut rest =
            params.as_object().map_or_else(|| object! { "params": &params }, Clone::clone);
        let (tool, mut meta) = (rest.take("name"), rest.take("_meta"));
        let args = rest.remove("arguments").filter(|args| !args.is_null());
        let name = tool.as_str().unwrap_or_default();
        let asked = blocks::Call {
            id: None,
            tool: name.into(),
            args: args.unwrap_or(Object::default().into()),
        };
        let (uri, target) = (uri_read_by(&asked), target_of(&asked));
        let call = Call { id: random_id(), tool: tool.clone(), uri, target };
        let action = object! { "tool": &tool, "args": asked.args, "tool_schema": self.definitions.get(name) };
        let call_id = [&meta["claudecode/toolUseId"], &meta["callId"]];
        let mut decision = object! {
            "kind": "decision",
            "id": call.id.clone(),
            "type": "tool_call",
            "action": action,
            "metadata": object! {
                "request_id": request_id,
                "call_id": call_id.into_iter().find_map(Json::as_id),
                "thread_id": &meta["threadId"],
                "traceparent": &meta["traceparent"],
            },
        };
        let model = object! { "requested": &meta["x-codex-turn-metadata"]["model"] };
        Stated::within(&object! { "model": model }.into()).apply(&mut decision, "_meta");
        Stated::within(&meta[OUR_META]).apply(&mut decision, "_meta");
        if let Some(meta) = meta.as_object_mut() {
            let routine = [PROTOCOL_VERSION, CLIENT_INFO, CLIENT_CAPABILITIES, "progressToken"];
            routine
                .into_iter()
                .chain(["claudecode/toolUseId"])
                .for_each(|key| _ = meta.remove(key));
            rest.set_present("_meta", std::mem::take(meta).non_empty());
        }
        decision.set_present("raw", rest.non_empty());
        (call, self.stamped(decision))
    }

    /// Says who took part. The client's version is no build of an agent that has another name.
    fn stamped(&self, mut event: Object) -> Object {
        self.operator.apply(&mut event);
        if event["agent"]["id"].is_null() {
            let version =
                Some(&self.client["version"]).filter(|_| event["agent"]["version"].is_null());
            let agent = object! { "id": &self.client["name"], "version": version };
            Stated::within(&object! { "agent": agent }.into()).apply(&mut event, "clientInfo");
        }
        event.set("server", self.server.clone());
        event
    }

    fn without_server_info(&mut self, mut result: Object) -> Object {
        let in_meta = result.get_mut("_meta").and_then(Json::as_object_mut);
        let info = in_meta.and_then(|meta| meta.remove(SERVER_INFO));
        if let Some(server) = named(info.as_ref().unwrap_or(&result["serverInfo"])) {
            self.server = server;
        }
        if result["_meta"].as_object().is_some_and(Object::is_empty) {
            result.remove("_meta");
        }
        result
    }

    fn uri(&self, path: &str) -> String {
        format!("mcp://{}/{path}", self.server["name"].as_id().unwrap_or_default())
    }
}

fn named(info: &Json) -> Option<Object> {
    Some(object! { "name": info["name"].as_id()?, "version": info["version"].as_id() })
}
