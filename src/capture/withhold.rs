//! Decides whose content is not kept.

use globset::{Glob, GlobSet};

use crate::config::RecordConfig;
use crate::error::{Error, Result};
use crate::import::calls::file_uri;
use crate::json::{Json, Object, Text};
use crate::trust::place_in;

const REMEMBERED_DECISIONS: usize = 1 << 16;

#[derive(Default)]
pub struct Withholding {
    everything: bool,
    tools: GlobSet,
    uris: GlobSet,
}

/// Whether each recent decision, by run and id, made a call whose content is withheld.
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

    /// An outcome goes by its decision's tool and target, and a copy by its original's.
    /// `recorded_action` gives the `action` of a decision that this input did not have; where it
    /// cannot, the content is withheld.
    pub fn applies(
        &self,
        event: &Object,
        run_id: &str,
        recent: &mut RecentDecisions,
        recorded_action: impl FnOnce(&str) -> Result<Option<Json>>,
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
        let mut by_call = self.covers_action(&event["action"])
            || self.covers_tool(&event["tool"])
            || self.covers_tool(&event["metadata"]["tool"])
            || event["target"].as_str().is_some_and(|place| self.covers_place(place));
        let call = event["decision_id"].as_id().or(event["copy_of"].as_id());
        match (event["kind"].as_str(), event["id"].as_id(), call) {
            (Some("decision"), Some(id), _) => {
                if recent.len() == REMEMBERED_DECISIONS {
                    recent.clear();
                }
                recent.insert((run_id.into(), id.into()), by_call);
            }
            (_, _, Some(decision)) => {
                let in_doubt = !self.tools.is_empty() || event["uri"].is_null();
                by_call |= match recent.get(&(run_id.into(), decision.into())) {
                    Some(withheld) => *withheld,
                    None => {
                        recorded_action(decision)?.map_or(in_doubt, |it| self.covers_action(&it))
                    }
                };
            }
            _ => {}
        }
        Ok(by_uri || by_call)
    }

    fn covers_action(&self, action: &Json) -> bool {
        self.covers_tool(&action["tool"])
            || place_in(&action["args"]).is_some_and(|place| self.covers_place(place))
    }

    fn covers_tool(&self, tool: &Json) -> bool {
        tool.as_str().is_some_and(|tool| self.tools.is_match(tool))
    }

    /// A URL or a path, which may be the very folder that a pattern covers.
    fn covers_place(&self, place: &str) -> bool {
        let uri = if place.contains("://") { place.into() } else { file_uri(place) };
        [place, &uri, &format!("{uri}/")].into_iter().any(|name| self.uris.is_match(name))
    }
}
