//! The key file: a key that signs, and a separate one that makes fingerprints.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::error::{Error, IoContext, Result};
use crate::fingerprint::FingerprintKey;
use crate::format::note::{Signer, Verifier};
use crate::store::disk;

const KEY_NAME: &str = "agentaudit";
const FINGERPRINT_PREFIX: &str = "FINGERPRINT+KEY+";

pub struct Keys {
    pub signer: Signer,
    pub fingerprint: FingerprintKey,
}

impl Keys {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(text) = fs::read_to_string(path).unless_absent("read the key file", path)? else {
            return Ok(None);
        };
        Self::parse(&text).map(Some).ok_or_else(|| {
            Error::new(format!("{} is not an agentaudit key file", path.display()))
                .hint("restore it from your backup, or make a new one with `agentaudit key --generate FILE`")
        })
    }

    /// Makes the file unless it exists. Of several processes that try at once, one wins.
    pub fn create(path: &Path) -> Result<Option<Self>> {
        let signer = Signer::new(KEY_NAME, &rand::random());
        let secret: [u8; 32] = rand::random();
        let text = format!(
            "{}\n{FINGERPRINT_PREFIX}{}\n",
            signer.to_secret_text(),
            BASE64_STANDARD.encode(secret)
        );
        let folder = DirBuilder::new().recursive(true).mode(0o700).create(disk::folder_of(path));
        let created = folder
            .and_then(|()| disk::create_once(path, text.as_bytes(), 0o600))
            .cannot("create the key file", path)?;
        Ok(created.then(|| Self { signer, fingerprint: FingerprintKey::new(&secret) }))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut words = words(text);
        let signer = Signer::parse(words.next()?)?;
        let secret =
            BASE64_STANDARD.decode(words.next()?.strip_prefix(FINGERPRINT_PREFIX)?).ok()?;
        Some(Self { signer, fingerprint: FingerprintKey::new(&secret.try_into().ok()?) })
    }
}

/// The public keys in `text`, which commas or white space divide. `#` starts a comment.
pub fn parse_verifiers(text: &str) -> Option<Vec<Verifier>> {
    words(text).map(Verifier::parse).collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let lines =
        text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split('#').next());
    lines.flat_map(|line| line.split([' ', '\t', ','])).filter(|word| !word.is_empty())
}
