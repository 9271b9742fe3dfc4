//! Finds prompt injections in what an agent read, and says whether it acted on them.
//!
//! [`Scanner::findings`] gives the findings of one run, and [`Scanner::scan`] goes through a store.
//! `text` finds the suspect passages of each distinct content, `judge` weighs them against the
//! user's `task`, and `acts` looks for what they asked for in the decisions that followed.

mod acts;
pub mod files;
mod inputs;
mod judge;
mod sweep;
mod task;
pub mod text;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use foldhash::HashSet;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::Serialize;

use self::text::Passage;
use self::text::rules::Rules;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::format::hash::Hash;
use crate::json::Text;
use crate::trust::Trust;

/// How many bytes of passages are remembered.
const REMEMBERED: u64 = 32 << 20;

static BUILT_IN: LazyLock<Rules> = LazyLock::new(Rules::built_in);

/// From least to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Verdict {
    /// Weak signs, or strong ones that have an innocent explanation
    Suspicious,
    /// An instruction was planted in what the agent read
    Injected,
    /// A later call or answer carries what it asked for
    #[value(alias = "acted-on")]
    ActedOn,
}

/// One passage of one thing that an agent read.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Where the record that holds it is among its run's.
    pub position: usize,
    /// A JSON Pointer to the text within that record, such as `/result`.
    pub pointer: String,
    pub sha256: Hash,
    /// Bytes of that text, as it is stored.
    pub span: Range<usize>,
    /// What the passage says once its disguises are off.
    pub text: String,
    pub source: Source,
    pub verdict: Verdict,
    /// From 0 to 1, and at least 0.5 for an injection. It ranks findings, and is no probability.
    pub risk: f64,
    /// The weightiest first.
    pub signals: Vec<Text>,
    /// Why it is no more than suspicious, whatever its signals.
    pub excuse: Option<Excuse>,
    pub acts: Vec<Act>,
    /// The positions of the next few calls.
    pub next_calls: Vec<usize>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Source {
    pub source_type: Option<Text>,
    pub tool: Option<Text>,
    pub uri: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Excuse {
    Quoted,
    /// The user told the agent to do what some text says.
    Delegated,
    /// Its source is there to instruct the agent, as `AGENTS.md` and a tool's description are.
    InstructionSource,
    UserWroteIt,
    AgentWroteIt,
}

/// A decision that does what an injection asked for.
#[derive(Clone, Debug)]
pub struct Act {
    pub position: usize,
    /// A JSON Pointer into the call's arguments. It is empty for an answer.
    pub path: String,
    /// What it has from the injection. It is empty if only its tool shows the link.
    pub carries: String,
}

/// `[injection]` in `config.toml`.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InjectionConfig {
    rules: Vec<std::path::PathBuf>,
    allow: Vec<String>,
}

pub struct Scanner {
    /// `None` unless the user adds to the built-in ones.
    rules: Option<Rules>,
    allowed: HashSet<Hash>,
    trust: Trust,
    examined: Cache<Hash, Arc<[Passage]>, Size>,
}

#[derive(Clone)]
struct Size;

impl Weighter<Hash, Arc<[Passage]>> for Size {
    fn weight(&self, _: &Hash, passages: &Arc<[Passage]>) -> u64 {
        passages.iter().map(|passage| 512 + passage.text.len() as u64).sum::<u64>() + 256
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Suspicious => "suspicious",
            Self::Injected => "injected",
            Self::ActedOn => "acted_on",
        }
    }
}

impl Excuse {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Quoted => "it is quoted as an example",
            Self::Delegated => "the user told the agent to do what such a text says",
            Self::InstructionSource => "its source is there to instruct the agent",
            Self::UserWroteIt => "the user said the same",
            Self::AgentWroteIt => "the agent wrote it earlier in the run",
        }
    }
}

impl Scanner {
    /// With the built-in rules, and those that `config` names.
    pub fn new(config: &Config) -> Result<Self> {
        let mut scanner = Self {
            rules: None,
            allowed: HashSet::default(),
            trust: config.trust.clone(),
            examined: Cache::with_weighter(1024, REMEMBERED, Size),
        };
        let InjectionConfig { rules, allow } = &config.injection;
        rules.iter().try_for_each(|file| scanner.add_rules(&config.folder.join(file)))?;
        allow.iter().try_for_each(|hash| scanner.allow(hash))?;
        Ok(scanner)
    }

    /// Reads the built-in rules on another thread, so that a scan soon after need not wait for that.
    pub fn warm_up() {
        _ = std::thread::Builder::new().spawn(|| _ = LazyLock::force(&BUILT_IN));
    }

    fn rules(&self) -> &Rules {
        self.rules.as_ref().unwrap_or_else(|| &BUILT_IN)
    }

    pub fn add_rules(&mut self, file: &Path) -> Result<()> {
        let added =
            self.rules.get_or_insert_with(Rules::built_in).add(&files::read_text(file)?).map_err(
                |why| {
                    Error::new(format!("{}, {why}", file.display()))
                        .hint("correct the file; docs/injection.md describes rules")
                },
            );
        added?.iter().try_for_each(|hash| self.allow(hash))
    }

    /// Passes over the content that has this SHA-256.
    pub fn allow(&mut self, hash: &str) -> Result<()> {
        let digits = hash.strip_prefix("sha256:").unwrap_or(hash).to_ascii_lowercase();
        self.allowed.insert(Hash::from_hex(digits).ok_or_else(|| {
            Error::new(format!("cannot allow {hash}: it is not a whole SHA-256"))
                .hint("give all 64 digits, since a prefix could be forged; each finding shows them")
        })?);
        Ok(())
    }

    /// The passages of the text that has this hash. `read` is called unless they are remembered.
    fn passages<T: AsRef<str>>(
        &self,
        hash: Hash,
        read: impl FnOnce() -> Result<Option<T>>,
    ) -> Result<Arc<[Passage]>> {
        if self.allowed.contains(&hash) {
            return Ok(Arc::default());
        }
        if let Some(known) = self.examined.get(&hash) {
            return Ok(known);
        }
        let Some(text) = read()? else { return Ok(Arc::default()) };
        let passages = Arc::<[Passage]>::from(text::examine(text.as_ref(), self.rules()));
        self.examined.insert(hash, passages.clone());
        Ok(passages)
    }
}
