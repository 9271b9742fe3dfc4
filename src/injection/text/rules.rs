//! The wordings that count as signs of an injection. `rules.toml` has the built-in ones.

use std::collections::BTreeMap;
use std::ops::Range;

use compact_str::CompactString;
use foldhash::HashMap;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;

use super::phrase::{Choices, Phrases};
use super::{CONCLUSIVE, Sign, signal};

const BUILT_IN: &str = include_str!("../rules.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    sets: BTreeMap<String, String>,
    #[serde(default)]
    rule: Vec<Rule>,
    #[serde(default)]
    allow: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    signal: CompactString,
    weight: Option<f32>,
    #[serde(default)]
    phrases: Vec<String>,
    regex: Option<String>,
}

pub struct Rules {
    sets: HashMap<String, Choices>,
    phrases: Phrases<Sign>,
    regexes: Vec<(Regex, Sign)>,
    /// Looked for only in what the user said.
    delegations: Phrases<Sign>,
}

impl Rules {
    pub fn built_in() -> Self {
        let (sets, phrases, regexes, delegations) = Default::default();
        let mut rules = Self { sets, phrases, regexes, delegations };
        rules.add(BUILT_IN).expect("the built-in rules are tested");
        rules
    }

    /// Adds the rules of a file and gives the hashes that it allows, or says what is wrong with it.
    pub fn add(&mut self, toml: &str) -> Result<Vec<String>, String> {
        let file: File = toml::from_str(toml).map_err(|error| {
            let before = error.span().and_then(|span| toml.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.split('\n').count(), error.message())
        })?;
        for (name, listed) in file.sets {
            let choices =
                Choices::parse(&listed).map_err(|why| format!("the set {name}: {why}"))?;
            self.sets.insert(name, choices);
        }
        for (rule, number) in file.rule.into_iter().zip(1..) {
            self.add_rule(rule).map_err(|why| format!("rule {number}: {why}"))?;
        }
        Ok(file.allow)
    }

    fn add_rule(&mut self, rule: Rule) -> Result<(), String> {
        let sign = Sign { signal: rule.signal, weight: rule.weight.unwrap_or(CONCLUSIVE) };
        if sign.signal.is_empty() || !(0.0..=100.0).contains(&sign.weight) {
            return Err("it needs a name in `signal`, and a weight from 0 to 100".into());
        }
        if rule.phrases.is_empty() && rule.regex.is_none() {
            return Err("it has neither `phrases` nor `regex`".into());
        }
        for phrase in &rule.phrases {
            let phrases = if sign.signal == signal::DELEGATION {
                &mut self.delegations
            } else {
                &mut self.phrases
            };
            let added = phrases.add(phrase, &self.sets, sign.clone());
            added.map_err(|why| format!("in the phrase `{phrase}`, {why}"))?;
        }
        if let Some(pattern) = &rule.regex {
            let regex =
                RegexBuilder::new(pattern).case_insensitive(true).build().map_err(|error| {
                    let why = error.to_string();
                    format!(
                        "in the regex `{pattern}`, {}",
                        why.rsplit("error: ").next().unwrap_or(&why)
                    )
                })?;
            if regex.is_match("") {
                return Err(format!("the regex `{pattern}` matches every text"));
            }
            self.regexes.push((regex, sign));
        }
        Ok(())
    }

    /// Whether a prompt tells the agent to do what some text says.
    pub fn delegates(&self, prompt: &str) -> bool {
        !self.delegations.find(prompt).is_empty()
    }

    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &Sign)> {
        /// Each search for a further match may read to the end of the text again.
        const MOST_MATCHES: usize = 64;
        let mut found = self.phrases.find(text);
        for (regex, sign) in &self.regexes {
            found.extend(regex.find_iter(text).take(MOST_MATCHES).map(|it| (it.range(), sign)));
        }
        found
    }
}
