//! All that is gathered about one agent.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::alert::{Cases, Cause};
use super::answers::Answers;
use super::rates::Rates;
use super::sighting::Decided;
use super::versions::{Use, Versions};
use crate::json::Text;

#[derive(Default)]
pub struct Agent<'q> {
    pub answers: Answers<'q>,
    pub rates: Rates,
    pub refusals: Option<(Vec<Text>, Cases)>,
    pub unrecorded: Option<(Text, Cases)>,
    tools: Versions,
    /// Its own and its sub-agents', which are often given other models and narrower tools.
    setups: [Setup; 2],
}

#[derive(Default)]
struct Setup {
    models: Versions,
    templates: Versions,
    schemas: HashMap<Text, Versions>,
}

impl Agent<'_> {
    pub fn uses(&mut self, decision: &Decided, used: &Use, room: &mut usize) {
        let setup = &mut self.setups[usize::from(decision.is_sub_agent)];
        for (versions, value) in [
            (&mut setup.models, &decision.model),
            (&mut setup.templates, &decision.template),
            (&mut self.tools, &decision.tool),
        ] {
            value.iter().for_each(|value| versions.add(value, used, room));
        }
        if let (Some(tool), Some(schema)) = (&decision.tool, &decision.schema)
            && (*room > 0 || setup.schemas.contains_key(tool))
        {
            setup.schemas.entry(tool.clone()).or_default().add(schema, used, room);
        }
    }

    pub fn alerts(self) -> Vec<Cause> {
        let (mut alerts, mut schemas) = (self.tools.new_tools(), BTreeMap::new());
        for (setup, is_own) in self.setups.iter().zip([true, false]) {
            alerts.extend(setup.models.change(is_own).map(Cause::ModelChanged));
            alerts.extend(setup.templates.change(is_own).map(Cause::TemplateChanged));
            for (tool, versions) in &setup.schemas {
                if let Some(change) = versions.redefinition() {
                    schemas.entry(tool.clone()).or_insert(change);
                }
            }
        }
        alerts.extend(
            schemas.into_iter().map(|(tool, change)| Cause::SchemaChanged { tool, change }),
        );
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
