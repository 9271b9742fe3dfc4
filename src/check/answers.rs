//! How many of an agent's decisions answer each question.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;

use super::alert::{Cases, Cause, Example};
use super::sighting::Shape;
use crate::investigate::questions::QUESTIONS;
use crate::json::Text;

/// These ask about an action, so a decision that is none is not asked them.
const ABOUT_ACTIONS: [usize; 4] = [3, 4, 5, 6];

#[derive(Debug, Serialize)]
pub struct AgentReport {
    pub agent: Option<Text>,
    pub decisions: u64,
    pub questions: Vec<Score>,
    pub largest_gap: Option<Gap>,
}

#[derive(Debug, Serialize)]
pub struct Score {
    pub question: usize,
    pub asked: u64,
    pub answered: u64,
}

/// Adding `fields` would answer `question` for this many more decisions.
#[derive(Debug, Serialize)]
pub struct Gap {
    pub question: usize,
    pub fields: Vec<String>,
    pub decisions: u64,
}

#[derive(Default)]
pub struct Answers<'q>(HashMap<Shape<'q>, Cases>);

#[derive(Default)]
struct Question<'q> {
    ask: &'q str,
    asked: u64,
    /// By what they lack.
    open: BTreeMap<Vec<&'q str>, Cases>,
}

impl<'q> Answers<'q> {
    pub fn add(&mut self, shape: Shape<'q>, example: &Example) {
        let cases =
            self.0.entry(shape).or_insert_with(|| Cases { count: 0, example: example.clone() });
        cases.count += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With an alert for each `required` question that any decision leaves open.
    pub fn report(&self, agent: Option<Text>, required: &[usize]) -> (AgentReport, Vec<Cause>) {
        let (mut questions, mut gaps, mut alerts) = (Vec::new(), Vec::new(), Vec::new());
        for (question, Question { ask, asked, open }) in self.by_question() {
            let count: u64 = open.values().map(|cases| cases.count).sum();
            questions.push(Score { question, asked, answered: asked - count });
            let Some((lacks, commonest)) = open.iter().max_by_key(|(_, cases)| cases.count) else {
                continue;
            };
            let closed = open.iter().filter(|(other, _)| other.iter().all(|it| lacks.contains(it)));
            let fields = Vec::from_iter(lacks.iter().map(ToString::to_string));
            let decisions = closed.map(|(_, cases)| cases.count).sum();
            if required.contains(&question) {
                let cases = Cases { count, example: commonest.example.clone() };
                let (ask, missing) = (ask.into(), fields.clone());
                alerts.push(Cause::Unanswered { question, ask, missing, out_of: asked, cases });
            }
            gaps.push(Gap { question, fields, decisions });
        }
        let by_size = |gap: &Gap| (std::cmp::Reverse(gap.decisions), gap.fields.len());
        let largest_gap = gaps.into_iter().min_by_key(by_size);
        let decisions = self.0.values().map(|cases| cases.count).sum();
        (AgentReport { agent, decisions, questions, largest_gap }, alerts)
    }

    fn by_question(&self) -> BTreeMap<usize, Question<'q>> {
        let numbers = 1..=QUESTIONS.len();
        let mut questions = BTreeMap::from_iter(numbers.map(|it| (it, Question::default())));
        let mut shapes = Vec::from_iter(&self.0);
        shapes.sort_by_key(|(_, cases)| (cases.example.time, &cases.example.id));
        for (shape, cases) in shapes {
            for answer in shape.gaps.answers().into_iter().chain(shape.own.iter().cloned()) {
                let is_about_actions =
                    ABOUT_ACTIONS.contains(&answer.number) || answer.number > QUESTIONS.len();
                if is_about_actions && !shape.is_action {
                    continue;
                }
                let question = questions.entry(answer.number).or_default();
                question.ask = answer.question;
                question.asked += cases.count;
                if !answer.missing.is_empty() {
                    let open = question.open.entry(answer.missing);
                    open.and_modify(|all| all.absorb(cases.clone())).or_insert(cases.clone());
                }
            }
        }
        questions
    }
}
