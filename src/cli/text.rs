//! Makes logged text safe and fit to show.

use std::borrow::Cow;

/// Whether a character could drive a terminal or disguise the text around it.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e01ef}')
}

/// Replaces hidden characters with a visible escape.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let show = |c: char| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(show).collect()
}

/// The same compact JSON, with hidden characters written as JSON's own escapes.
pub fn safe_json(json: &str) -> String {
    let escape =
        |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    json.chars().map(|c| if is_hidden(c) { escape(c) } else { c.to_string() }).collect()
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "+,-./:=@_".contains(c);
    match !text.is_empty() && text.chars().all(plain) {
        true => text.into(),
        false => format!("'{}'", safe(text).replace('\'', r"'\''")),
    }
}

/// "1 record" or "1,024 records".
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn escaped_json_means_the_same() {
        let json = "\"\u{9b}\u{e9}\u{e0041}\"";
        let escaped = super::safe_json(json);
        assert_eq!(escaped, "\"\\u009b\u{e9}\\udb40\\udc41\"");
        assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), json.trim_matches('"'));
    }
}
