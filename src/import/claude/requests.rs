//! The system prompt and tools that a response was made with, where a transcript records them.

use std::sync::Arc;

use foldhash::HashMap;

use crate::import::blocks::{Tools, text_of};
use crate::json::{Json, Object, Text};

#[derive(Default)]
pub struct Shape {
    pub system_prompt: Option<Text>,
    pub tools: Tools,
}

impl Shape {
    fn new(system_prompt: &Json, tools: &Json) -> Arc<Self> {
        let system_prompt = text_of(system_prompt).filter(|text| !text.is_empty());
        let mut shape = Self { system_prompt, tools: Tools::default() };
        shape.tools.add(tools);
        Arc::new(shape)
    }
}

#[derive(Default)]
pub struct Requests {
    by_hash: HashMap<Text, Arc<Shape>>,
    by_request: HashMap<Text, Arc<Shape>>,
    snapshot: Arc<Shape>,
}

impl Requests {
    /// Learns from a bookkeeping line of the type `name`.
    pub fn note(&mut self, name: &str, fields: &Object) {
        let (shape, snapshot) = (&fields["shape"], &fields["attachment"]);
        match (name, fields["shapeHash"].as_str(), fields["id"].as_str()) {
            ("api-request-shape", Some(hash), _) => {
                self.by_hash.insert(hash.into(), Shape::new(&shape["system"], &shape["tools"]));
            }
            ("api-request", Some(hash), Some(id)) => {
                self.by_request.extend(self.by_hash.get(hash).map(|s| (id.into(), s.clone())));
            }
            ("prompt_snapshot", ..) => {
                self.snapshot = Shape::new(&snapshot["systemPrompt"], &snapshot["tools"]);
            }
            _ => {}
        }
    }

    /// The exact request of an assistant line, else the harness's latest snapshot.
    pub fn behind(&self, fields: &Object) -> Arc<Shape> {
        let exact = fields["requestRef"].as_str().and_then(|id| self.by_request.get(id));
        exact.unwrap_or(&self.snapshot).clone()
    }
}
