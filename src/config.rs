//! `config.toml`, and the folders in which agentaudit keeps things.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use serde::{Deserialize, Deserializer};

use crate::error::{Error, IoContext, Result};
use crate::location::split_url;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub store: Option<PathBuf>,
    /// Public keys, or files that hold them.
    pub trusted_keys: Vec<String>,
    pub record: RecordConfig,
    pub gate: crate::gate::requirements::GateConfig,
    pub questions: Vec<crate::investigate::questions::OwnQuestion>,
    pub stated: crate::gate::stated::Stated,
    pub rotate: RotateConfig,
    pub check: CheckConfig,
    pub trust: crate::trust::Trust,
    pub injection: crate::injection::InjectionConfig,
    /// What relative paths in the file start from.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordConfig {
    pub no_content: bool,
    pub no_content_tools: Vec<String>,
    pub no_content_uris: Vec<String>,
    pub mask_personal_data: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RotateConfig {
    #[serde(deserialize_with = "duration")]
    pub compress_after: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub content_for: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub keep_for: Option<Duration>,
    pub archive: Option<PathBuf>,
    #[serde(deserialize_with = "duration")]
    pub local_for: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckConfig {
    pub require: Vec<usize>,
    #[serde(deserialize_with = "duration")]
    pub stale_after: Option<Duration>,
    pub anchors: Vec<PathBuf>,
    #[serde(deserialize_with = "duration")]
    pub max_age: Option<Duration>,
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    humantime::parse_duration(&String::deserialize(deserializer)?)
        .map(Some)
        .map_err(serde::de::Error::custom)
}

impl Config {
    /// Reads the file that the user named, else the user's own, else the machine's, else none.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        if let Some(path) = named {
            return Self::parse(
                &fs::read_to_string(path).cannot("read the configuration", path)?,
                path,
            );
        }
        for folder in config_folder().into_iter().chain([PathBuf::from("/etc/agentaudit")]) {
            let path = folder.join("config.toml");
            if let Some(text) = fs::read_to_string(&path).unless_absent("read", &path)? {
                return Self::parse(&text, &path);
            }
        }
        Ok(Self::default())
    }

    fn parse(text: &str, path: &Path) -> Result<Self> {
        let mut config: Self = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Error::new(format!(
                "{}, line {}: {}",
                path.display(),
                before.split('\n').count(),
                error.message()
            ))
            .hint("correct the file; docs/configuration.md lists the settings")
        })?;
        let folder = path.parent().unwrap_or(path).to_owned();
        config.rotate.archive = config.rotate.archive.map(|archive| resolve(&folder, &archive));
        Ok(Self {
            store: config.store.as_ref().map(|store| resolve(&folder, store)),
            folder,
            ..config
        })
    }
}

/// A path in the file starts from the file's folder. A URL stands as it is.
pub fn resolve(folder: &Path, given: &Path) -> PathBuf {
    if split_url(given).is_some() { given.into() } else { folder.join(given) }
}

pub fn config_folder() -> Option<PathBuf> {
    base_folder("XDG_CONFIG_HOME", ".config")
}

pub fn data_folder() -> Option<PathBuf> {
    base_folder("XDG_DATA_HOME", ".local/share")
}

pub fn state_folder() -> Option<PathBuf> {
    base_folder("XDG_STATE_HOME", ".local/state")
}

/// The XDG specification has relative paths ignored.
fn base_folder(variable: &str, below_home: &str) -> Option<PathBuf> {
    let named = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(below_home)))?.join("agentaudit"))
}
