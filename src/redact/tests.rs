//! Tokens are put together at run time, so that no secret scanner trips on this file.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::format::hash::Hash;

const WEAK: &str = "hunter2horse";

fn redactor() -> Redactor {
    Redactor::new(FingerprintKey::new(&[7; 32]), Masking::default())
}

fn masking() -> Redactor {
    Redactor::new(FingerprintKey::new(&[7; 32]), Masking { personal_data: true })
}

fn token() -> String {
    format!("ghp{}{}", '_', &Hash::of("token").to_string()[..36])
}

fn text(redactor: &Redactor, text: &str) -> String {
    String::from_utf8(redactor.bytes(text.as_bytes()).into()).unwrap()
}

fn event(json: &str) -> String {
    let mut value = Json::parse(json.as_bytes()).unwrap();
    redactor().event(value.as_object_mut().unwrap());
    value.to_string()
}

/// Each line marks its secrets «thus». Just those must go, each for its own fingerprint.
fn check(lines: &str, redact: impl Fn(&str) -> String) {
    let key = redactor().key;
    let faults = lines.lines().map(|line| line.trim().replace('⏎', "\n")).filter_map(|line| {
        let redacted = redact(&line.replace(['«', '»'], ""));
        let mut shown = redacted.clone();
        let secrets = line.split(['«', '»']).skip(1).step_by(2);
        for (found, secret) in placeholders(redacted.as_bytes()).zip(secrets) {
            if found.fingerprint == key.fingerprint(secret.as_bytes()).to_string() {
                shown = shown.replacen(&redacted[found.range], &format!("«{secret}»"), 1);
            }
        }
        (shown != line || redact(&redacted) != redacted).then(|| format!("{line}\n{shown}\n\n"))
    });
    let faults: String = faults.collect();
    assert!(faults.is_empty(), "expected, then found:\n{faults}");
}

#[test]
fn every_shape_is_found_at_every_alignment() {
    let redactor = redactor();
    for (token, kind) in shapes::samples() {
        let placeholder = redactor.placeholder(kind, token.as_bytes());
        for indent in 0..100 {
            let line = |secret| format!("{:indent$}{secret}", "");
            assert_eq!(text(&redactor, &line(&token)), line(&placeholder));
        }
    }
}

#[test]
fn secrets_in_text_go_and_the_rest_stays() {
    let lines = include_str!("samples/text.txt").replace("GITHUB", &token());
    check(&lines, |line| text(&redactor(), line));
}

#[test]
fn secrets_in_fields_go_and_the_rest_stays() {
    check(&include_str!("samples/events.txt").replace("GITHUB", &token()), event);
}

#[test]
fn spelling_does_not_change_the_fingerprint() {
    for (secret, spelled) in [
        ("p@ss/w0rd", "redis://:p%40ss%2Fw0rd@cache"),
        ("p@ss/w0rd", "/login?password=p%40ss%2Fw0rd"),
        ("p\"ss\\w0rd", r#"{"password": "p\"ss\\w0rd"}"#),
        ("4111111111111111", "4111 1111 1111 1111 12/30"),
        ("4111111111111111", "2026 4111 1111 1111 1111 5555 5555 5555 4444"),
        ("378282246310005", "3782-822463-10005"),
    ] {
        let fingerprint = redactor().key.fingerprint(secret.as_bytes()).to_string();
        assert!(text(&redactor(), spelled).contains(&fingerprint), "{spelled}");
    }
}

#[test]
fn numbers_are_replaced_too() {
    let (password, card) = (
        redactor().placeholder("password", b"482913"),
        redactor().placeholder("card", b"4111111111111111"),
    );
    assert_eq!(
        event(r#"{"password":482913,"n":[4111111111111111]}"#),
        format!(r#"{{"password":"{password}","n":["{card}"]}}"#)
    );
}

#[test]
fn a_private_key_goes_in_any_layout() {
    let body: Vec<String> = (0..4).map(|i| Hash::of([i]).to_base64().replace('=', "A")).collect();
    let body = [body, vec!["Zq3L9w==".into()]].concat();
    let placeholder = redactor().placeholder("private-key", body.concat().as_bytes());
    for (title, headers) in [
        ("OPENSSH PRIVATE KEY", ""),
        ("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123456789ABCDEF\n\n"),
        ("PGP PRIVATE KEY BLOCK", "Version: 2\n\n"),
    ] {
        let (begin, end) = (format!("-----BEGIN {title}-----"), format!("-----END {title}-----"));
        let lines = body.join("\n");
        let whole = format!("{begin}\n{headers}{lines}\n{end}");
        let numbered = whole.lines().zip(8..).map(|(line, n)| format!("{line}\n{:6}\t", n + 1));
        for key in [
            whole.replace('\n', "\\n"),
            whole.replace('\n', "\\\\r\\\\n"),
            whole.replace('\n', "\\n\" +\n    \""),
            numbered.collect::<String>().rsplit_once('\n').unwrap().0.into(),
            format!("{begin}\n{headers}{lines}"),
            format!("{lines}\n{end}"),
            whole,
        ] {
            let around = |key| format!("It reads:\n{key}\nThat is all of it.");
            assert_eq!(text(&redactor(), &around(&key)), around(&placeholder), "{key}");
        }
        let code = format!("if key.starts_with(\"{begin}\") && key.ends_with(\"{end}\") {{}}");
        assert_eq!(text(&redactor(), &code), code);
    }
}

#[test]
fn a_long_value_goes_whole() {
    let secret = "a1é".repeat(3000);
    check(&format!("password: «{secret}» next"), |line| text(&redactor(), line));
}

#[test]
fn no_plain_hash_of_redacted_text_is_kept() {
    let held = format!("password={WEAK}");
    let lines = r#"{"content":"HELD","sha256":"«OWN»","metadata":{"note":"sum «OWN»  a.env"}}
        {"content":"HELD","content_hash":"«OTHER»","hash":"«OTHER»","prev_hash":"OTHER"}
        {"action":{"args":["HELD"],"tool_schema_sha256":"OTHER"},"input_hash":"«OTHER»"}
        {"action":{"args":["HELD"]},"context":{"sources":[{"uri":"a://b","sha256":"OTHER"}]}}
        {"action":{"args":["HELD"]},"context":{"prompt_sha256":"«OTHER»"}}
        {"state":"HELD","prompt":"clean","prompt_sha256":"OTHER","state_hash":"«OTHER»"}
        {"content":"clean","sha256":"OTHER","metadata":"HELD"}
        {"content":"clean","sha256":"«OTHER»","tool_schema_sha256":"OTHER","sensitive":true}
        {"content":"other","sha256":"OTHER"}"#
        .replace("HELD", &format!("password=«{WEAK}»"))
        .replace("OWN", &Hash::of(&held).to_string())
        .replace("OTHER", &Hash::of("clean").to_string());
    check(&lines, event);
    let cited = event(&format!(r#"{{"content":"{held}","ref":"sha256:{}"}}"#, Hash::of("x")));
    assert!(cited.contains(r#""ref":"[redacted:hash:"#), "{cited}");
}

#[test]
fn personal_data_is_masked_only_on_request() {
    let personal = r"write to «ops@example.com», or\n«oncall@example.com».
        pay «GB94BARC10201530093459» NOW
        ssn «078-05-1120» from «203.0.113.7»:443 and [«2001:db8::1»]
        postgres://app:«hunter2horse»@db.example/prod
        GB95BARC10201530093459 1.2.3.4.5 999.1.1.1 2026-11-15T02:10:00+01:00 std::fmt react@18.2.0";
    check(personal, |line| text(&masking(), line));
    for line in ["+44 20 7946 0958", "(202) 555-0143", "DE89 3704 0044 0532 0130 00", "a@b.example"]
    {
        assert_eq!(text(&redactor(), line), line);
        let masked = text(&masking(), line);
        assert_eq!(placeholders(masked.as_bytes()).next().unwrap().range, 0..masked.len());
    }
}

#[test]
fn bytes_that_are_no_text_stay() {
    let around = |secret: &str| [b"\xff\xc3 ", secret.as_bytes(), b"\x80\0"].concat();
    let placeholder = redactor().placeholder("github-token", token().as_bytes());
    assert_eq!(redactor().bytes(&around(&token())), around(&placeholder));
    assert!(matches!(redactor().bytes(&around("nothing here")), Cow::Borrowed(_)));
}

/// Pieces of every rule's syntax, to be joined at random.
fn fragments() -> impl Strategy<Value = String> {
    let pieces = "password|token|Cookie|Authorization|Bearer |value|name|str|=|=|:|: | | |\"|'|\\|\\n|\
        \n|>|<|</|://|@|&|?|;|-|--|-p|-u |curl |mysql |é|→|a1b2c3d4|4111|4111111111111111|.|(|[|]|\
        eyJ|sk-|-----BEGIN PRIVATE KEY|-----END PRIVATE KEY|Private-Lines|Zq3Lm8Xw1Rt6Yb4N|[redacted:";
    let pieces: Vec<_> =
        pieces.split('|').chain(["|"]).map(String::from).chain([token()]).collect();
    prop::collection::vec(prop::sample::select(pieces), 0..24).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn text_stays_text_and_a_second_pass_changes_nothing(before in fragments(), after in fragments()) {
        let once = text(&masking(), &format!("{before} {} {after}", token()));
        prop_assert!(!once.contains(&token()[4..]));
        prop_assert_eq!(text(&masking(), &once), once);
        let cut = text(&redactor(), &before);
        prop_assert_eq!(text(&redactor(), &cut), cut);
    }
}
