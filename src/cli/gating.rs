//! The flags that `record`, `hook` and `proxy` share, and the recorder that they ask for.

use agentaudit::capture::Rules;
use agentaudit::capture::withhold::Withholding;
use agentaudit::error::Result;
use agentaudit::gate::Gate;
use agentaudit::gate::requirements::Requirements;
use agentaudit::import;
use agentaudit::investigate::questions::Tools;
use agentaudit::store::writer::Writer;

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
}
