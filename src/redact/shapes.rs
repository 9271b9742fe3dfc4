//! Tokens that announce themselves by a prefix.

use super::anchors;
use super::scan::{Evidence, Scan, Secret};
use super::text::{
    RuleIndex, UNLIMITED, byte, ends_at_boundary, is_alphanumeric, is_base64, is_word, span,
    split_tail,
};
use super::values;
use Body::*;

/// What follows the prefix. Numbers are least lengths, unless said otherwise.
#[derive(Clone, Copy)]
enum Body {
    Alphanumeric(usize),
    /// Letters, digits, `_` and `-`.
    Word(usize),
    /// A word of exactly this length.
    Exactly(usize),
    /// A word with an unbroken stretch of letters and digits, which a hyphenated name lacks.
    Unbroken(usize),
    /// Words joined by dots.
    Dotted(usize),
    Base64(usize),
    /// Sixteen capitals and digits.
    AwsId,
    Jwt,
    /// `name+id+base64`, as in a signed note's signer key.
    Signer,
    /// The path of a URL that grants access. The prefix stays.
    Webhook,
}

/// Prefix, body and kind. The first rule that matches wins.
const SHAPES: &[(&str, Body, &str)] = &[
    ("ghp_", Alphanumeric(20), "github-token"),
    ("gho_", Alphanumeric(20), "github-token"),
    ("ghu_", Alphanumeric(20), "github-token"),
    ("ghs_", Alphanumeric(20), "github-token"),
    ("ghr_", Alphanumeric(20), "github-token"),
    ("github_pat_", Word(36), "github-token"),
    ("glpat-", Dotted(20), "gitlab-token"),
    ("glptt-", Dotted(20), "gitlab-token"),
    ("gldt-", Dotted(20), "gitlab-token"),
    ("glrt-", Dotted(20), "gitlab-token"),
    ("glcbt-", Dotted(20), "gitlab-token"),
    ("gloas-", Dotted(20), "gitlab-token"),
    ("AKIA", AwsId, "aws-key-id"),
    ("ASIA", AwsId, "aws-key-id"),
    ("xoxa-", Word(12), "slack-token"),
    ("xoxb-", Word(12), "slack-token"),
    ("xoxc-", Word(12), "slack-token"),
    ("xoxe-", Word(12), "slack-token"),
    ("xoxp-", Word(12), "slack-token"),
    ("xoxr-", Word(12), "slack-token"),
    ("xoxs-", Word(12), "slack-token"),
    ("xapp-", Unbroken(20), "slack-token"),
    ("hooks.slack.com/services/", Webhook, "slack-webhook"),
    ("discord.com/api/webhooks/", Webhook, "discord-webhook"),
    ("sk_live_", Alphanumeric(16), "stripe-key"),
    ("sk_test_", Alphanumeric(16), "stripe-key"),
    ("rk_live_", Alphanumeric(16), "stripe-key"),
    ("rk_test_", Alphanumeric(16), "stripe-key"),
    ("whsec_", Base64(24), "webhook-secret"),
    ("sk-ant-", Word(20), "anthropic-key"),
    ("sk-proj-", Word(20), "openai-key"),
    ("sk-svcacct-", Word(20), "openai-key"),
    ("sk-admin-", Word(32), "openai-key"),
    ("sk-or-", Unbroken(32), "openrouter-key"),
    ("sk-lf-", Exactly(36), "langfuse-key"),
    ("sk-", Unbroken(20), "openai-key"),
    ("gsk_", Alphanumeric(40), "groq-key"),
    ("xai-", Alphanumeric(40), "xai-key"),
    ("pplx-", Alphanumeric(40), "perplexity-key"),
    ("r8_", Alphanumeric(36), "replicate-token"),
    ("lsv2_", Unbroken(32), "langsmith-key"),
    ("tvly-", Unbroken(24), "tavily-key"),
    ("hf_", Alphanumeric(30), "huggingface-token"),
    ("AIza", Word(30), "google-key"),
    ("GOCSPX-", Word(20), "google-secret"),
    ("ya29.", Dotted(20), "google-token"),
    ("npm_", Alphanumeric(30), "npm-token"),
    ("pypi-AgE", Word(30), "pypi-token"),
    ("rubygems_", Alphanumeric(40), "rubygems-token"),
    ("dckr_pat_", Word(24), "docker-token"),
    ("SG.", Dotted(50), "sendgrid-key"),
    ("hvs.", Word(24), "vault-token"),
    ("hvb.", Word(24), "vault-token"),
    ("hvr.", Word(24), "vault-token"),
    ("dop_v1_", Alphanumeric(40), "digitalocean-token"),
    ("doo_v1_", Alphanumeric(40), "digitalocean-token"),
    ("dp.pt.", Dotted(40), "doppler-token"),
    ("dp.st.", Dotted(40), "doppler-token"),
    ("shpat_", Alphanumeric(32), "shopify-token"),
    ("shpss_", Alphanumeric(32), "shopify-token"),
    ("sq0atp-", Word(22), "square-token"),
    ("sq0csp-", Word(40), "square-token"),
    ("lin_api_", Alphanumeric(32), "linear-key"),
    ("ntn_", Alphanumeric(40), "notion-token"),
    ("ATATT3", Word(40), "atlassian-token"),
    ("glsa_", Unbroken(32), "grafana-token"),
    ("sntrys_", Base64(40), "sentry-token"),
    ("sntryu_", Alphanumeric(40), "sentry-token"),
    ("sbp_", Alphanumeric(40), "supabase-token"),
    ("sb_secret_", Word(24), "supabase-token"),
    ("PMAK-", Unbroken(40), "postman-key"),
    ("tskey-", Unbroken(24), "tailscale-key"),
    ("eyJ", Jwt, "jwt"),
    ("AGE-SECRET-KEY-1", Alphanumeric(50), "private-key"),
    ("PRIVATE+KEY+", Signer, "private-key"),
    ("FINGERPRINT+KEY+", Base64(20), "private-key"),
];

static INDEX: RuleIndex = {
    let (mut index, mut rule) = (RuleIndex::EMPTY, 0);
    while rule < SHAPES.len() {
        index.add(rule, *SHAPES[rule].0.as_bytes().first_chunk().unwrap());
        rule += 1;
    }
    index
};

/// A longer run is likely encoded data, in which any short prefix turns up by chance.
const BLOB: usize = 512;
/// How far a rule may read and still fail.
const LOOK_AHEAD: usize = 256;

/// Finds the tokens in the run that starts at `start`.
pub fn in_run(scan: &mut Scan, start: usize) {
    let text = scan.text;
    if text[..start].ends_with(b"earer ") {
        scan.found.extend(values::bearer(text, start));
    }
    // Hashes and UUIDs are most long runs. No prefix is hex for its first three bytes.
    let (length, hex) = anchors::run_length(&text[start..]);
    let end = start + length;
    let mut at = start + hex.saturating_sub(2);
    while let Some(&key) = text[at..end].first_chunk() {
        let found = INDEX.rules(key).find_map(|rule| token(text, at, rule, end - start > BLOB));
        // A token's body may have swallowed the start of the next one's prefix.
        at = found.as_ref().map_or(at + 1, |secret| (secret.range.end - 10).min(end));
        scan.found.extend(found);
    }
}

/// At the colon of a Telegram bot's token, which has the bot's number in the place of a prefix.
pub fn telegram(scan: &mut Scan, at: usize) -> Option<()> {
    let number = split_tail(&scan.text[..at], 12, |b| b.is_ascii_digit()).1.len();
    let end = at + 1 + Exactly(35).length(&scan.text[at + 1..])?;
    (number >= 8)
        .then(|| scan.found.push(Secret::new(at - number..end, "telegram-token", Evidence::Shape)))
}

fn token(text: &[u8], at: usize, rule: usize, in_blob: bool) -> Option<Secret> {
    let (prefix, body, kind) = SHAPES[rule];
    let (before, rest) = (&text[..at], text[at..].strip_prefix(prefix.as_bytes())?);
    let stands_out = if in_blob && prefix.len() < 6 && !matches!(body, Jwt) {
        ends_at_boundary(before) && !matches!(before, [.., b'-' | b'_' | b'+'])
    } else {
        ends_at_boundary(before) || prefix.len() > 3 && prefix.ends_with(['_', '+'])
    };
    let crossed_out = span(rest, 16, |b| matches!(b, b'x' | b'X')) == 16;
    if !stands_out || crossed_out {
        return None;
    }
    let body_start = at + prefix.len();
    let start = if matches!(body, Webhook) { body_start } else { at };
    Some(Secret::new(start..body_start + body.length(rest)?, kind, Evidence::Shape))
}

impl Body {
    fn length(self, rest: &[u8]) -> Option<usize> {
        let at_least = |least: usize, test: fn(u8) -> bool| {
            Some(span(rest, UNLIMITED, test)).filter(|&length| length >= least)
        };
        match self {
            Alphanumeric(least) => at_least(least, is_alphanumeric),
            Word(least) => at_least(least, is_word),
            Base64(least) => at_least(least, is_base64),
            Exactly(length) => (span(rest, length + 1, is_word) == length).then_some(length),
            Unbroken(least) => {
                let mut parts = rest[..span(rest, 64, is_word)].split(|&b| !is_alphanumeric(b));
                parts.any(|part| part.len() >= 16).then(|| at_least(least, is_word))?
            }
            Dotted(least) => {
                let head = &rest[..span(rest, 64, |b| is_word(b) || b == b'.')];
                let long_part = head.split(|&b| b == b'.').any(|part| part.len() >= 16);
                long_part.then(|| dotted(rest)).filter(|&length| length >= least)
            }
            AwsId => (span(rest, 17, is_alphanumeric) == 16
                && !rest[..16].iter().any(u8::is_ascii_lowercase))
            .then_some(16),
            Jwt => {
                // A header too long to read ahead through is taken on its length alone.
                let header = span(rest, LOOK_AHEAD * 8, is_word);
                let parted = byte(rest, header) == b'.' || header == LOOK_AHEAD * 8;
                let length = (header >= 8 && parted).then(|| dotted(rest))?;
                (length > header + 8).then_some(length)
            }
            Signer => {
                let name = span(rest, LOOK_AHEAD, |b| b != b'+' && !b.is_ascii_whitespace());
                let key = span(rest[name..].strip_prefix(b"+")?, UNLIMITED, is_base64);
                (key >= 32).then_some(name + 1 + key)
            }
            Webhook => at_least(24, |b| is_word(b) || b == b'/'),
        }
    }
}

/// The length of words joined by dots, without the full stop that may follow them.
fn dotted(text: &[u8]) -> usize {
    let length = span(text, UNLIMITED, |b| is_word(b) || b == b'.');
    text[..length].iter().rposition(|&b| b != b'.').map_or(0, |last| last + 1)
}

#[cfg(test)]
pub fn samples() -> impl Iterator<Item = (String, &'static str)> {
    let random = |length: usize| "Zq3Lm8Xw1Rt6Yb4N".chars().cycle().take(length).collect();
    SHAPES.iter().filter(|shape| !matches!(shape.1, Webhook)).map(move |&(prefix, body, kind)| {
        let body: String = match body {
            Alphanumeric(n) | Word(n) | Exactly(n) | Unbroken(n) | Dotted(n) | Base64(n) => {
                random(n)
            }
            AwsId => random(16).to_uppercase(),
            Jwt => [random(17), random(30), random(43)].join("."),
            Signer | Webhook => format!("example.com/log+0badc0de+{}/+a", random(41)),
        };
        (format!("{prefix}{body}"), kind)
    })
}
