//! The flags that `record`, `hook` and `proxy` share, and the recorder that they ask for.

use std::sync::Arc;

use agentaudit::capture::Rules;
use agentaudit::capture::live::LiveRecorder;
use agentaudit::capture::withhold::Withholding;
use agentaudit::error::{IoContext, Result};
use agentaudit::gate::Gate;
use agentaudit::gate::requirements::Requirements;
use agentaudit::gate::stated::{Operator, Stated};
use agentaudit::import;
use agentaudit::investigate::questions::Tools;
use agentaudit::store::writer::Writer;
use signal_hook::consts::SIGXFSZ;

use super::Settings;

#[derive(clap::Args)]
pub struct CaptureArgs {
    /// Refuse a tool call that leaves a required question open, and record the attempt
    #[arg(long)]
    pub gate: bool,

    /// The questions that the gate requires, such as 1,3,4
    ///
    /// 1 agent and build, 2 what it saw, 3 what it tried, 4 policy, 5 authority, 6 human, 7 age of
    /// its inputs, 8 unaltered record; your own, from config.toml, follow from 9. The default is
    /// `require` under [gate] in config.toml, else all.
    #[arg(long, value_name = "N,...", value_delimiter = ',', requires = "gate")]
    pub require: Option<Vec<usize>>,

    /// Gate only the tools that match these patterns, such as 'sql,kubectl_*'
    #[arg(long, value_name = "PATTERN,...", value_delimiter = ',', requires = "gate")]
    pub tools: Option<Vec<String>>,

    /// Keep the hashes of content, but not the content
    #[arg(long)]
    pub no_content: bool,

    /// Also replace e-mail addresses, phone numbers, IBANs and other personal data
    #[arg(long)]
    pub mask_personal_data: bool,
}

impl CaptureArgs {
    /// `None` without `--gate`.
    pub fn requirements(&self, settings: &Settings) -> Result<Option<Requirements>> {
        let tools = self.tools.clone().map(Tools::try_from).transpose()?;
        let new = || Requirements::new(&settings.config, self.require.clone(), tools);
        self.gate.then(new).transpose()
    }

    /// What a recorder is made of.
    pub fn open(
        &self,
        settings: &Settings,
        mut options: import::Options,
    ) -> Result<(Writer, Rules, Option<Gate>)> {
        // A limit on file sizes then fails the write, as a full disk does, instead of killing us.
        signal_hook::flag::register(SIGXFSZ, Arc::default()).cannot("handle", "signals")?;
        let requirements = self.requirements(settings)?;
        let withholding = Withholding::new(&settings.config.record, self.no_content)?;
        let (writer, redactor) = settings.writer(self.mask_personal_data)?;
        options.run_id =
            options.run_id.filter(|id| !id.is_empty()).map(|id| redactor.text(&id).into());
        // A fault in the list of trusted keys is no reason to stop recording.
        let trust = settings.trust(&[]).unwrap_or_default();
        let gate = requirements.map(|required| Gate::new(required, writer.trusting(&trust)));
        let rules = Rules::new(&writer, &trust, redactor, withholding, options);
        Ok((writer, rules, gate))
    }

    pub fn live(&self, settings: &Settings, run_id: Option<&str>) -> Result<LiveRecorder> {
        let options = import::Options { run_id: run_id.map(Into::into), ..Default::default() };
        let (writer, rules, gate) = self.open(settings, options)?;
        Ok(LiveRecorder::new(writer, rules, gate))
    }

    /// The flags that were given about what is kept.
    pub fn recording_flags(&self) -> impl Iterator<Item = String> {
        [("--no-content", self.no_content), ("--mask-personal-data", self.mask_personal_data)]
            .into_iter()
            .filter(|(_, given)| *given)
            .map(|(flag, _)| flag.into())
    }

    /// The flags that ask for this gate.
    pub fn gate_flags(&self) -> Vec<String> {
        let require = self.require.iter().map(|numbers| {
            format!("--require={}", Vec::from_iter(numbers.iter().map(usize::to_string)).join(","))
        });
        let tools = self.tools.iter().map(|patterns| format!("--tools={}", patterns.join(",")));
        ["--gate".into()].into_iter().chain(require).chain(tools).collect()
    }
}

#[derive(clap::Args)]
pub struct StatedArgs {
    /// State what a call does not say of itself, such as policy.version=218 (repeatable)
    ///
    /// It goes into each decision, over [stated] in config.toml, and the record says that it came
    /// from a flag.
    #[arg(long = "set", value_name = "FIELD=VALUE", value_parser = statement)]
    statements: Vec<(String, Stated)>,
}

fn statement(text: &str) -> Result<(String, Stated)> {
    Ok((text.into(), text.parse()?))
}

impl StatedArgs {
    pub fn operator(&self, settings: &Settings) -> Operator {
        let flags = self.statements.iter().map(|(_, stated)| stated.clone()).collect();
        Operator { config: settings.config.stated.clone(), flags }
    }

    pub fn flags(&self) -> impl Iterator<Item = String> {
        self.statements.iter().map(|(text, _)| format!("--set={text}"))
    }
}
