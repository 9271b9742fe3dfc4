//! Numbers the agents that a scan meets.

use foldhash::HashMap;

use crate::json::Text;

/// Producers that put a session's id in the agent's would otherwise take memory without end.
const MOST_AGENTS: usize = 10_000;
const OTHERS: &str = "(other agents)";

/// The number of the agent of records that name none.
pub const UNNAMED: u32 = 0;

pub struct Roster<T> {
    numbers: HashMap<Text, u32>,
    pub agents: Vec<(Option<Text>, T)>,
}

impl<T: Default> Default for Roster<T> {
    fn default() -> Self {
        Self { numbers: HashMap::default(), agents: vec![(None, T::default())] }
    }
}

impl<T: Default> Roster<T> {
    pub fn number(&mut self, name: &str) -> u32 {
        match self.numbers.get(name) {
            Some(number) => *number,
            None if self.agents.len() > MOST_AGENTS && name != OTHERS => self.number(OTHERS),
            None => {
                self.numbers.insert(name.into(), self.agents.len() as u32);
                self.agents.push((Some(name.into()), T::default()));
                self.agents.len() as u32 - 1
            }
        }
    }

    pub fn name(&self, number: u32) -> Option<&Text> {
        self.agents[number as usize].0.as_ref()
    }

    pub fn of(&mut self, number: u32) -> &mut T {
        &mut self.agents[number as usize].1
    }
}
