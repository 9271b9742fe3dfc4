//! Signed notes with Ed25519, as c2sp.org/signed-note defines them.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};

use super::hash::Hash;

const ED25519: u8 = 1;
const MAX_SIGNATURES: usize = 100;
const SIGNER_PREFIX: &str = "PRIVATE+KEY+";

/// A key's name and the four bytes that tell keys of one name apart. It prints as `name+id`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyId {
    name: String,
    id: [u8; 4],
}

/// A public key.
#[derive(Clone, Debug)]
pub struct Verifier {
    id: KeyId,
    key: VerifyingKey,
}

pub struct Signer {
    verifier: Verifier,
    key: SigningKey,
}

/// A note whose signatures have not been checked.
#[derive(Clone, Debug)]
pub struct Note {
    whole: String,
    text_length: usize,
    signatures: Vec<(KeyId, Vec<u8>)>,
}

/// What a note's signatures amount to, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signed {
    Trusted,
    UnknownKey,
    /// A signature names a trusted key, and that key did not make it.
    Forged,
}

impl KeyId {
    fn of(name: &str, key: &VerifyingKey) -> Self {
        let hash = Hash::of_parts(&[name.as_bytes(), &[b'\n', ED25519], key.as_bytes()]);
        Self { name: name.into(), id: hash.0.as_chunks().0[0] }
    }

    fn with_key(&self, key: &[u8; 32]) -> String {
        format!("{self}+{}", BASE64_STANDARD.encode([&[ED25519], &key[..]].concat()))
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}", self.name, const_hex::encode(self.id))
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == '+')
}

/// The name and key bytes of `name+id+base64`. Callers check the id by printing the key again.
fn split_key(text: &str) -> Option<(&str, [u8; 32])> {
    let (name, rest) = text.split_once('+')?;
    let bytes = BASE64_STANDARD.decode(rest.split_once('+')?.1).ok()?;
    is_name(name).then_some((name, bytes.strip_prefix(&[ED25519])?.try_into().ok()?))
}

impl Verifier {
    pub fn parse(text: &str) -> Option<Self> {
        let (name, bytes) = split_key(text)?;
        let key = VerifyingKey::from_bytes(&bytes).ok()?;
        Some(Self { id: KeyId::of(name, &key), key }).filter(|parsed| parsed.to_string() == text)
    }

    pub fn id(&self) -> &KeyId {
        &self.id
    }
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.id.with_key(self.key.as_bytes()))
    }
}

impl Signer {
    pub fn new(name: &str, seed: &[u8; 32]) -> Self {
        let key = SigningKey::from_bytes(seed);
        let public = key.verifying_key();
        Self { verifier: Verifier { id: KeyId::of(name, &public), key: public }, key }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (name, seed) = split_key(text.strip_prefix(SIGNER_PREFIX)?)?;
        Some(Self::new(name, &seed)).filter(|parsed| parsed.to_secret_text() == text)
    }

    pub fn to_secret_text(&self) -> String {
        format!("{SIGNER_PREFIX}{}", self.verifier.id.with_key(self.key.as_bytes()))
    }

    pub fn verifier(&self) -> &Verifier {
        &self.verifier
    }

    /// Signs `text`, which ends with a newline.
    pub fn sign(&self, text: &str) -> Note {
        let (id, signature) =
            (&self.verifier.id, self.key.sign(text.as_bytes()).to_bytes().to_vec());
        let encoded = BASE64_STANDARD.encode([&id.id[..], &signature].concat());
        Note {
            whole: format!("{text}\n\u{2014} {} {encoded}\n", id.name),
            text_length: text.len(),
            signatures: vec![(id.clone(), signature)],
        }
    }
}

impl Note {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let whole = str::from_utf8(bytes).ok()?;
        let (text, lines) = whole.rsplit_once("\n\n")?;
        let signature = |line: &str| {
            let (name, encoded) = line.strip_prefix("\u{2014} ")?.split_once(' ')?;
            let decoded = BASE64_STANDARD.decode(encoded).ok()?;
            let (id, signature) = decoded.split_first_chunk()?;
            is_name(name).then(|| (KeyId { name: name.into(), id: *id }, signature.to_vec()))
        };
        let signatures: Vec<_> =
            lines.strip_suffix('\n')?.split('\n').map(signature).collect::<Option<_>>()?;
        let printable = bytes.iter().all(|byte| *byte >= b' ' || *byte == b'\n');
        (printable && signatures.len() <= MAX_SIGNATURES).then(|| Self {
            whole: whole.into(),
            text_length: text.len() + 1,
            signatures,
        })
    }

    /// The signed text. It means nothing until [`check`](Self::check) says so.
    pub fn text(&self) -> &str {
        &self.whole[..self.text_length]
    }

    pub fn as_str(&self) -> &str {
        &self.whole
    }

    /// The key that the first signature claims to be from.
    pub fn signer(&self) -> &KeyId {
        &self.signatures[0].0
    }

    pub fn check(&self, trusted: &[Verifier]) -> Signed {
        let outcomes = self.signatures.iter().filter_map(|(id, signature)| {
            let verifier = trusted.iter().find(|verifier| verifier.id == *id)?;
            let verified = Signature::from_slice(signature).and_then(|signature| {
                verifier.key.verify_strict(self.text().as_bytes(), &signature)
            });
            Some(if verified.is_ok() { Signed::Trusted } else { Signed::Forged })
        });
        outcomes.max().unwrap_or(Signed::UnknownKey)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // The example of the C2SP specification.
    const KEY: &str = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k";
    const NOTE: &str = "This is an example message.\n\n\u{2014} example.com/foo Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n";

    #[test]
    fn the_published_note_verifies_under_its_key_alone() {
        let trusted = [Verifier::parse(KEY).unwrap()];
        let check = |note: &str, keys| Note::parse(note.as_bytes()).unwrap().check(keys);
        assert_eq!(check(NOTE, &trusted), Signed::Trusted);
        assert_eq!(check(&NOTE.replace("an example", "another"), &trusted), Signed::Forged);
        assert_eq!(check(NOTE, &[]), Signed::UnknownKey);
    }

    #[test]
    fn a_key_with_the_wrong_id_is_rejected() {
        assert!(Verifier::parse(&KEY.replace("530d903a", "530d903b")).is_none());
    }

    #[test]
    fn the_example_key_of_gos_note_package_signs_as_go_does() {
        let secret = "PeterNeumann+c74f20a3+AYEKFALVFGyNhPJEMzD1QIDr+Y7hfZx09iUvxdXHKDFz";
        let signer = Signer::parse(&format!("{SIGNER_PREFIX}{secret}")).unwrap();
        assert_eq!(
            signer.verifier().to_string(),
            "PeterNeumann+c74f20a3+ARpc2QcUPDhMQegwxbzhKqiBfsVkmqq/LDE4izWy10TW"
        );
        let note = signer.sign("PeterNeumann\n8\nXcnaeacGWamtVZy3Ad7ZoqudgjqtL0lgz+Nw7/RgQyg=\n");
        assert!(note.as_str().ends_with(" x08gozdSgLMzAnw63LH1RGViJhUfW60EUGKY7Kmr004fQNOSqfrcd1hIk3BCtdcLWIqvGtX67sL24VN+44uTlxMnbAA=\n"));
    }
}
