//! Which of an agent's inputs speak for its user, and which could have been written by anyone.

use globset::{Glob, GlobSet};
use serde::{Deserialize, Deserializer};

use crate::investigate::event::Slot;
use crate::investigate::window::Item;

/// `[trust]` in `config.toml`. Without it, only `system` and `user_prompt` are trusted.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trust {
    trusted_sources: Patterns,
    untrusted_sources: Patterns,
    trusted_tools: Patterns,
    untrusted_tools: Patterns,
    trusted_uris: Patterns,
    untrusted_uris: Patterns,
}

#[derive(Clone, Default)]
struct Patterns(GlobSet);

/// What is known of where an input came from.
#[derive(Clone, Copy, Default)]
pub struct Provenance<'a> {
    pub source_type: Option<&'a str>,
    /// For a result, the tool that gave it.
    pub tool: Option<&'a str>,
    /// Its own URI, else the URL or path that its call asked for.
    pub uri: Option<&'a str>,
}

impl Trust {
    /// A rule for the URI comes before one for the tool, and that before one for the source type.
    /// Where two of a kind disagree, the input is untrusted.
    pub fn trusts(&self, provenance: Provenance) -> bool {
        let Provenance { source_type, tool, uri } = provenance;
        let rule = |name: Option<&str>, trusted: &Patterns, untrusted: &Patterns| {
            let name = name?;
            if untrusted.0.is_match(name) {
                Some(false)
            } else {
                trusted.0.is_match(name).then_some(true)
            }
        };
        // `docs/../uploads/x` fits `docs/**`, and is somewhere else.
        let climbs = || {
            uri.is_some_and(|uri| {
                percent_encoding::percent_decode_str(uri)
                    .decode_utf8_lossy()
                    .split(['/', '\\'])
                    .any(|it| it == "..")
            })
        };
        rule(uri, &self.trusted_uris, &self.untrusted_uris)
            .filter(|trusted| !(*trusted && climbs()))
            .or_else(|| rule(tool, &self.trusted_tools, &self.untrusted_tools))
            .or_else(|| rule(source_type, &self.trusted_sources, &self.untrusted_sources))
            .unwrap_or(matches!(source_type, Some("system" | "user_prompt")))
    }

    pub fn trusts_item(&self, item: &Item) -> bool {
        self.trusts(Provenance::of(item))
    }
}

impl<'a> Provenance<'a> {
    pub fn of(item: &'a Item) -> Self {
        let own = if let Slot::Inline(uri) = &item.input.uri { uri.as_str() } else { None };
        let action = item.call.map(|call| &call.fields["action"]);
        let named = || {
            let fields = &item.record()?.fields;
            fields["tool"].as_str().or(fields["metadata"]["tool"].as_str())
        };
        Self {
            source_type: item.input.source_type.as_deref(),
            tool: action.and_then(|action| action["tool"].as_str()).or_else(named),
            uri: own.or_else(|| place_in(&action?["args"])),
        }
    }
}

/// The URL or path that a call's arguments name as the thing to read or write.
pub fn place_in(args: &crate::json::Json) -> Option<&str> {
    const NAMES: [&str; 8] =
        ["uri", "url", "file_path", "notebook_path", "path", "filePath", "filename", "file"];
    NAMES.iter().find_map(|name| args[*name].as_str()).filter(|place| !place.is_empty())
}

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let patterns = Vec::<String>::deserialize(deserializer)?;
        let globs = patterns.iter().map(|it| Glob::new(it)).collect::<Result<Vec<_>, _>>();
        globs.and_then(GlobSet::new).map(Self).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_particular_rule_decides() {
        let trust: Trust = toml::from_str(
            r#"
            trusted_sources = ["memory"]
            untrusted_sources = ["user_prompt"]
            trusted_tools = ["crm_*"]
            untrusted_tools = ["crm_notes"]
            trusted_uris = ["wiki://policy/**"]
            untrusted_uris = ["https://*"]
            "#,
        )
        .unwrap();
        for (source_type, tool, uri, by_default, configured) in [
            ("system", None, None, true, true),
            ("user_prompt", None, None, true, false),
            ("memory", None, None, false, true),
            ("tool_response", Some("crm_lookup"), None, false, true),
            ("tool_response", Some("crm_notes"), None, false, false),
            ("tool_response", Some("crm_lookup"), Some("https://a.example/x"), false, false),
            ("document", None, Some("wiki://policy/refunds"), false, true),
            ("document", None, Some("wiki://policy/%2e%2e/sandbox"), false, false),
        ] {
            let provenance = Provenance { source_type: Some(source_type), tool, uri };
            assert_eq!(Trust::default().trusts(provenance), by_default);
            assert_eq!(trust.trusts(provenance), configured, "{source_type} {tool:?} {uri:?}");
        }
    }
}
