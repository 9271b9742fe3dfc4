//! All that is gathered about one agent.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::alert::{Cases, Cause, Change};
use super::answers::Answers;
use super::rates::Rates;
use super::sighting::Decided;
use super::versions::{Chosen, Use, Versions};
use crate::json::Text;

#[derive(Default)]
pub struct Agent<'q> {
    pub answers: Answers<'q>,
    pub rates: Rates,
    pub refusals: Option<(Vec<Text>, Cases)>,
    pub unrecorded: Option<(Text, Cases)>,
    tools: Versions,
    has_transcripts: bool,
    /// Its own and its sub-agents', which are often given other models and narrower tools.
    setups: [Setup; 2],
}

#[derive(Default)]
struct Setup {
    models: Versions,
    templates: Versions,
    /// By tool and server, as two servers may use one name.
    schemas: HashMap<(Text, Text), Versions>,
}

impl Agent<'_> {
    pub fn uses(&mut self, decision: &Decided, used: &Use, room: &mut usize) {
        decision.tool.iter().for_each(|tool| self.tools.add(tool, used, room));
        self.note_setup(decision, used, room);
    }

    /// Notes a decision's model, template and schema, and does not count it as a call.
    pub fn note_setup(&mut self, decision: &Decided, used: &Use, room: &mut usize) {
        self.has_transcripts |= decision.is_from_transcript;
        let setup = &mut self.setups[usize::from(decision.is_sub_agent)];
        for (versions, value) in
            [(&mut setup.models, &decision.model), (&mut setup.templates, &decision.template)]
        {
            value.iter().for_each(|value| versions.add(value, used, room));
        }
        if let (Some(tool), Some(schema)) = (&decision.tool, &decision.schema) {
            let key = (tool.clone(), decision.server.clone());
            if *room > 0 || setup.schemas.contains_key(&key) {
                setup.schemas.entry(key).or_default().add(schema, used, room);
            }
        }
    }

    pub fn alerts(self) -> Vec<Cause> {
        let (mut alerts, mut schemas) = (self.tools.new_tools(), BTreeMap::new());
        let own = if self.has_transcripts { Chosen::ForEachRun } else { Chosen::Once };
        for (setup, chosen) in self.setups.iter().zip([own, Chosen::ForEachTask]) {
            let whose = |change| Change { of_sub_agents: chosen == Chosen::ForEachTask, ..change };
            alerts.extend(setup.models.change(chosen).map(whose).map(Cause::ModelChanged));
            alerts.extend(setup.templates.change(chosen).map(whose).map(Cause::TemplateChanged));
            for (key, versions) in &setup.schemas {
                if let Some(change) = versions.redefinition() {
                    schemas.entry(key.clone()).or_insert(whose(change));
                }
            }
        }
        let changed = |((tool, _), change)| Cause::SchemaChanged { tool, change };
        alerts.extend(schemas.into_iter().map(changed));
        alerts.extend(self.rates.alerts());
        alerts.extend(self.refusals.map(|(missing, cases)| Cause::Refusals { missing, cases }));
        alerts.extend(
            self.unrecorded.map(|(cited, cases)| Cause::UnrecordedCitation { cited, cases }),
        );
        alerts
    }
}

/// Counts one more case, and keeps its `detail` in place of the last one's.
pub fn note_case<T>(all: &mut Option<(T, Cases)>, detail: T, mut case: Cases) {
    case.count += all.as_ref().map_or(0, |(_, cases)| cases.count);
    *all = Some((detail, case));
}
