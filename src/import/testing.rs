//! A store in memory, for the importers' tests.

use std::path::Path;

use super::*;
use crate::fingerprint::FingerprintKey;
use crate::redact::Masking;

#[derive(Default)]
pub struct Store {
    pub events: Vec<Object>,
    pub notices: Vec<Notice>,
    pub options: Options,
}

impl Recorded for Store {
    fn runs_with(&self, id: &str) -> Result<Vec<Text>> {
        let events = self.events.iter().filter(|event| event["id"].as_str() == Some(id));
        Ok(events.filter_map(|event| event["run_id"].as_str()).map(Text::from).collect())
    }
}

impl Store {
    /// Imports a document a line, and returns the number of events added.
    pub fn import_from(&mut self, path: Option<&Path>, input: &str) -> usize {
        let redactor = redactor();
        let source = Source { path, options: &self.options, redactor: &redactor, recorded: self };
        let (mut import, mut out) = (Import::new(source), Output::default());
        for (line, text) in (1..).zip(input.lines()).filter(|(_, text)| !text.trim().is_empty()) {
            let (array, values) = match json(text) {
                Json::Array(values) => (Some(line), values),
                value => (None, vec![value]),
            };
            for value in values {
                import.take(Document { line, array, value, exact: None }, &mut out).unwrap();
            }
        }
        import.finish(&mut out).unwrap();
        let text = |event: &Event, key| event.fields[key].as_str().unwrap().to_owned();
        out.events.retain(|event| {
            !event.format.ids_are_final()
                || !self.holds(&text(event, "run_id"), &text(event, "id")).unwrap()
        });
        let added = out.events.len();
        self.events.extend(out.events.into_iter().map(|event| event.fields));
        self.notices = out.notices;
        added
    }

    pub fn import(&mut self, input: &str) -> usize {
        self.import_from(None, input)
    }

    /// The one event with this id.
    pub fn get(&self, id: &str) -> &Object {
        let found: Vec<_> = self.events.iter().filter(|event| event["id"] == id.into()).collect();
        assert_eq!(found.len(), 1, "events with the id {id}");
        found[0]
    }

    pub fn of_kind(&self, kind: &str) -> Vec<Object> {
        self.events.iter().filter(|event| event["kind"] == kind.into()).cloned().collect()
    }

    /// The text of each item that a reader infers the decision to have seen.
    pub fn window(&self, decision_id: &str) -> Vec<String> {
        let decision = self.get(decision_id);
        let end = decision["context"]["before"].as_str().unwrap_or(decision_id);
        let run = self.events.iter().filter(|event| event["run_id"] == decision["run_id"]);
        let (mut window, mut after) = (Vec::new(), foldhash::HashMap::<_, Vec<&Object>>::default());
        for event in run.take_while(|event| event["id"] != end.into()) {
            if event["kind"] == "compaction".into() {
                window = event["window_after"].as_str().map_or(Vec::new(), |id| after[id].clone());
                window.retain(|item| !event["without"].items().contains(&item["id"]));
                window.extend(event["ids"].items().iter().map(|id| self.get(id.as_str().unwrap())));
            }
            let is_input = !matches!(event["kind"].as_str(), Some("decision" | "event"));
            window.extend(is_input.then_some(event));
            after.insert(event["id"].as_str().unwrap(), window.clone());
        }
        let text = |event: &Object| event.get("content").or(event.get("result")).map(plain);
        window.into_iter().filter_map(text).collect()
    }
}

pub fn redactor() -> Redactor {
    Redactor::new(FingerprintKey::new(&[7; 32]), Masking::default())
}

pub fn json(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

pub fn store_of(input: &str) -> Store {
    let mut store = Store::default();
    store.import(input);
    store
}

pub fn import(input: &str) -> Vec<Object> {
    store_of(input).events
}

fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// One field of each event, as text.
pub fn column(events: &[Object], key: &str) -> Vec<String> {
    events.iter().map(|event| plain(&event[key])).collect()
}

/// Compares an event with JSON, in any order of keys.
#[track_caller]
pub fn assert_event(event: &Object, expected: &str) {
    let [found, expected] = [event.clone().into(), json(expected)].map(|mut value| {
        value.sort_keys();
        value.to_string()
    });
    assert_eq!(found, expected);
}

pub fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    dir
}
