//! Decides whose content is not kept.

use globset::{Glob, GlobSet};

use crate::config::RecordConfig;
use crate::error::{Error, Result};
use crate::json::{Object, Text};

const REMEMBERED_DECISIONS: usize = 1 << 16;

#[derive(Default)]
pub struct Withholding {
    everything: bool,
    tools: GlobSet,
    uris: GlobSet,
}

/// Whether each recent decision, by run and id, called a tool whose content is withheld.
pub type RecentDecisions = foldhash::HashMap<(Text, Text), bool>;

impl Withholding {
    pub fn new(config: &RecordConfig, no_content: bool) -> Result<Self> {
        let compile = |patterns: &[String]| {
            let globs =
                patterns.iter().map(|pattern| Glob::new(pattern)).collect::<Result<Vec<_>, _>>();
            globs
                .and_then(GlobSet::new)
                .map_err(|error| Error::new(error).hint("correct the pattern in config.toml"))
        };
        let (tools, uris) = (compile(&config.no_content_tools)?, compile(&config.no_content_uris)?);
        Ok(Self { everything: no_content || config.no_content, tools, uris })
    }

    pub fn covers_everything(&self) -> bool {
        self.everything
    }

    /// Whether there is no rule that an event could fall under.
    pub fn is_lax(&self) -> bool {
        !self.everything && self.tools.is_empty() && self.uris.is_empty()
    }

    /// An outcome goes by its decision's tool. `recorded_tool` gives that of a decision that this
    /// input did not have; where it cannot, the content is withheld.
    pub fn applies(
        &self,
        event: &Object,
        run_id: &str,
        recent: &mut RecentDecisions,
        recorded_tool: impl FnOnce(&str) -> Result<Option<Text>>,
    ) -> Result<bool> {
        if self.everything || self.is_lax() {
            return Ok(self.everything);
        }
        let mut uris = event["context"]["sources"]
            .items()
            .iter()
            .map(|source| &source["uri"])
            .chain([&event["uri"]]);
        let by_uri = uris.any(|uri| uri.as_str().is_some_and(|uri| self.uris.is_match(uri)));
        let tools = [&event["action"]["tool"], &event["tool"], &event["metadata"]["tool"]];
        let mut by_tool =
            tools.iter().filter_map(|tool| tool.as_str()).any(|tool| self.tools.is_match(tool));
        match (event["kind"].as_str(), event["id"].as_id(), event["decision_id"].as_id()) {
            _ if self.tools.is_empty() => {}
            (Some("decision"), Some(id), _) => {
                if recent.len() == REMEMBERED_DECISIONS {
                    recent.clear();
                }
                recent.insert((run_id.into(), id.into()), by_tool);
            }
            (_, _, Some(decision)) => {
                by_tool |= match recent.get(&(run_id.into(), decision.into())) {
                    Some(withheld) => *withheld,
                    None => recorded_tool(decision)?
                        .is_none_or(|tool| self.tools.is_match(tool.as_str())),
                };
            }
            _ => {}
        }
        Ok(by_uri || by_tool)
    }
}
