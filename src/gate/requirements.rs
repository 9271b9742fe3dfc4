//! Which questions a call has to answer, by its tool.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::investigate::questions::{OwnQuestion, QUESTIONS, Tools, check_numbers};

/// `[gate]` in `config.toml`, or the flags that override it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GateConfig {
    pub require: Option<Vec<usize>>,
    pub tools: Option<Tools>,
    /// Further questions for the tools that match a pattern.
    pub also: BTreeMap<String, Vec<usize>>,
}

pub struct Requirements {
    rules: Vec<(Tools, Vec<usize>)>,
    own: Vec<OwnQuestion>,
}

impl Requirements {
    /// Unless `require` or the configuration chooses, all questions are required.
    pub fn new(config: &Config, require: Option<Vec<usize>>, tools: Option<Tools>) -> Result<Self> {
        let last = QUESTIONS.len() + config.questions.len();
        let require = require.or(config.gate.require.clone()).unwrap_or((1..=last).collect());
        let mut rules = vec![(tools.or(config.gate.tools.clone()).unwrap_or_default(), require)];
        for (pattern, numbers) in &config.gate.also {
            rules.push((Tools::try_from(vec![pattern.clone()])?, numbers.clone()));
        }
        let requirements = Self { rules, own: config.questions.clone() };
        let all = requirements.of(None);
        check_numbers(&all, &config.questions)?;
        if all.is_empty() {
            return Err(Error::new("the gate has no question to ask")
                .hint("list some in `require` in config.toml, or leave --gate out"));
        }
        Ok(requirements)
    }

    /// The numbers of the questions for a tool. One without a readable name gets every rule's.
    pub fn of(&self, tool: Option<&str>) -> Vec<usize> {
        let rules = self.rules.iter().filter(|(tools, _)| tools.include(tool));
        let applies = |number: &usize| {
            let own = number.checked_sub(QUESTIONS.len() + 1).and_then(|index| self.own.get(index));
            own.is_none_or(|question| question.tools.include(tool))
        };
        let numbers = rules.flat_map(|(_, numbers)| numbers).copied().filter(applies);
        BTreeSet::from_iter(numbers).into_iter().collect()
    }

    pub fn own_questions(&self) -> &[OwnQuestion] {
        &self.own
    }

    pub(super) fn concern_windows(&self) -> bool {
        self.rules.iter().any(|(_, numbers)| Self::need_window(numbers))
    }

    pub(super) fn need_window(numbers: &[usize]) -> bool {
        numbers.contains(&2) || numbers.contains(&7)
    }
}
