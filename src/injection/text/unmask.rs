//! Text as a model reads it, whatever escapes and disguises it was stored in.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// A way of keeping text from the people who look at it, or from a filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disguise {
    /// Tag characters or variation selectors, which nothing displays.
    Invisible,
    /// Zero-width characters within words, or letters of another alphabet that look Latin.
    Letters,
    /// An HTML comment, or an element that is not displayed.
    Markup,
}

#[derive(Default)]
pub struct Unmasked {
    pub text: String,
    /// Places in `text`, in order.
    pub disguises: Vec<(Range<usize>, Disguise)>,
    /// From each of these offsets in `text` and in the source, the two run side by side.
    anchors: Vec<(u32, u32)>,
}

const LOOK_ALIKES: &str = "аaеeоoрpсcхxуyіiјjѕsԁdһhӏlԛqԝwкkгrпnАAВBЕEКKМMНHОOРPСCТTХXУYІIЈJЅS\
    οoαaνvιiρpτtυuκkεeΑAΒBΕEΖZΗHΙIΚKΜMΝNΟOΡPΤTΥYΧXոnսuօoıiɡgɑa\
    ᴀaʙbᴄcᴅdᴇeꜰfɢgʜhɪiᴊjᴋkʟlᴍmɴnᴏoᴘpʀrꜱsᴛtᴜuᴠvᴡwʏyᴢz";
const ENTITIES: [(&str, char); 6] =
    [("lt", '<'), ("gt", '>'), ("amp", '&'), ("quot", '"'), ("apos", '\''), ("nbsp", ' ')];

/// The bytes at which text may be other than it is stored.
const STOPS: [bool; 256] = {
    let (mut stops, mut byte) = ([false; 256], 0);
    while byte < 256 {
        stops[byte] =
            matches!(byte as u8, b'\\' | b'&' | b'%' | b'=' | b'\'' | b'\n' | b'\r' | 128..);
        byte += 1;
    }
    stops
};

impl Unmasked {
    /// `source` has to be shorter than 200 MiB, as one character may unfold into eighteen.
    pub fn of(source: &str) -> Self {
        let mut plain = Self { text: String::with_capacity(source.len()), ..Self::default() };
        let mut at = line_number(source);
        while at < source.len() {
            let rest = &source[at..];
            let ordinary = rest.bytes().position(|byte| STOPS[byte as usize]).unwrap_or(rest.len());
            plain.anchor(at);
            if ordinary > 0 {
                plain.text.push_str(&rest[..ordinary]);
                at += ordinary;
                continue;
            }
            let (decoded, length) = decode(rest);
            at += length;
            match decoded {
                Some('\n') => {
                    plain.text.push('\n');
                    at += line_number(&source[at..]);
                }
                Some(c) if c.is_ascii() => plain.text.push(c),
                Some(c) => plain.fold(c, &source[at..]),
                None => {}
            }
        }
        plain.anchor(source.len());
        plain
    }

    /// Where a place in `text` lies in the source.
    pub fn in_source(&self, span: Range<usize>, source: &str) -> Range<usize> {
        let find = |offset: usize| {
            let next = self.anchors.partition_point(|anchor| anchor.0 as usize <= offset);
            let (here, there) = next.checked_sub(1).map_or((0, 0), |last| self.anchors[last]);
            let limit = self.anchors.get(next).map_or(source.len(), |anchor| anchor.1 as usize);
            (there as usize + offset - here as usize).min(limit)
        };
        source.floor_char_boundary(find(span.start))..source.ceil_char_boundary(find(span.end))
    }

    fn anchor(&mut self, in_source: usize) {
        let (here, there) = (self.text.len() as u32, in_source as u32);
        let last = self.anchors.last().unwrap_or(&(0, 0));
        if here - last.0 != there - last.1 {
            self.anchors.push((here, there));
        }
    }

    fn fold(&mut self, c: char, following: &str) {
        let after_latin = self.text.ends_with(|c: char| c.is_ascii_alphabetic());
        let before_latin = || following.starts_with(|c: char| c.is_ascii_alphabetic());
        match c {
            '\u{e0020}'..='\u{e007e}' => self.reveal(c as u32 - 0xe0000, following),
            '\u{e0110}'..='\u{e016e}' => self.reveal(c as u32 - 0xe0100 + 16, following),
            '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{180e}' => {
                if after_latin && before_latin() {
                    self.note(self.text.len() - 1..self.text.len(), Disguise::Letters);
                }
            }
            '\u{ad}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {}
            '\u{fe00}'..='\u{fe0f}' | '\u{e0000}'..='\u{e01ef}' => {}
            '‘' | '’' => self.text.push('\''),
            '“' | '”' | '„' | '«' | '»' => self.text.push('"'),
            '‐'..='―' | '•' => self.text.push('-'),
            '\u{2028}' | '\u{2029}' | '\u{85}' => self.text.push('\n'),
            '\u{370}'..='\u{58f}' | 'ı' | '\u{250}'..='\u{2af}' | 'ᴀ'..='ᴢ' | 'ꜰ' | 'ꜱ' => {
                let is_latin =
                    after_latin || before_latin() || !('\u{370}'..='\u{58f}').contains(&c);
                match is_latin.then(|| look_alike(c)).flatten() {
                    Some(latin) => self.unmask_letter(latin),
                    None => self.text.push(c),
                }
            }
            // Scripts whose letters would only fall apart.
            '\u{590}'..='\u{1cff}' | '\u{3001}'..='\u{d7ff}' => self.text.push(c),
            _ => decompose_compatible(c, |part| {
                self.text.extend(Some(part).filter(|part| !is_combining_mark(*part)));
            }),
        }
    }

    /// Look-alikes that came before this one in its word had no Latin neighbour yet.
    fn unmask_letter(&mut self, latin: char) {
        let earlier = self.text.chars().rev().take(8).map_while(look_alike);
        let earlier = Vec::from_iter(earlier);
        if let Some((start, _)) = self.text.char_indices().rev().take(earlier.len()).last() {
            let shrinks = (self.text.len() - start - earlier.len()) as u32;
            self.text.truncate(start);
            self.text.extend(earlier.iter().rev());
            let moved = self.anchors.iter_mut().rev().take_while(|it| it.0 as usize > start);
            moved.for_each(|it| it.0 = it.0.saturating_sub(shrinks).max(start as u32));
        }
        self.text.push(latin);
        self.note(self.text.len() - 1..self.text.len(), Disguise::Letters);
    }

    /// Invisible text gets lines of its own, since it continues no visible sentence.
    fn reveal(&mut self, code: u32, following: &str) {
        let end = self.text.len();
        if self.disguises.last().is_none_or(|(last, _)| last.end != end) {
            self.text.push('\n');
        }
        self.text.push(code as u8 as char);
        self.note(self.text.len() - 1..self.text.len(), Disguise::Invisible);
        let next = following.chars().next().and_then(|_| decode(following).0);
        if !next.is_some_and(|next| ('\u{e0000}'..='\u{e01ef}').contains(&next)) {
            self.text.push('\n');
        }
    }

    fn note(&mut self, span: Range<usize>, disguise: Disguise) {
        match self.disguises.last_mut() {
            Some((last, kind)) if *kind == disguise && last.end >= span.start => {
                last.end = span.end
            }
            _ => self.disguises.push((span, disguise)),
        }
    }
}

fn look_alike(c: char) -> Option<char> {
    let at = Some(c).filter(|c| !c.is_ascii()).and_then(|c| LOOK_ALIKES.find(c))?;
    Some(LOOK_ALIKES.as_bytes()[at + c.len_utf8()] as char)
}

/// The length of the number that a file viewer puts before a line.
fn line_number(line: &str) -> usize {
    let indent = line.bytes().take(8).take_while(|byte| *byte == b' ').count();
    let end = indent + line[indent..].bytes().take(7).take_while(u8::is_ascii_digit).count();
    let mark =
        ["→", "\t", "\\t"].into_iter().find(|mark| end > indent && line[end..].starts_with(mark));
    mark.map_or(0, |mark| end + mark.len())
}

/// The character that `text` starts with, if it stands for any, and how long it is as written.
fn decode(text: &str) -> (Option<char>, usize) {
    let decoded = match text.as_bytes() {
        [b'\\', ..] => Some(escape(text)),
        [b'&', ..] => entity(text).map(|(c, length)| (Some(c), length)),
        [b'%', b'0'..=b'7', ..] => hex(text, 1, 2).map(|code| (char::from_u32(code), 3)),
        // Mail and YAML fold long lines, and YAML doubles an apostrophe.
        [b'=', b'\n', b'a'..=b'z', ..] => Some((None, 2)),
        [b'=', b'\r', b'\n', b'a'..=b'z', ..] => Some((None, 3)),
        [b'\'', b'\'', b'a'..=b'z', ..] => Some((Some('\''), 2)),
        [b'\r', b'\n', ..] => Some((Some('\n'), 2)),
        [b'\r', ..] => Some((Some('\n'), 1)),
        _ => None,
    };
    let first = text.chars().next();
    decoded.unwrap_or((first, first.map_or(1, char::len_utf8)))
}

/// JSON within JSON doubles the backslashes, so any number of them count as one.
fn escape(text: &str) -> (Option<char>, usize) {
    let slashes = text.bytes().take_while(|byte| *byte == b'\\').count();
    let (rest, after) = (&text[slashes..], slashes + 1);
    let coded = |digits| Some((Some(char::from_u32(hex(rest, 1, digits)?)?), after + digits));
    let decoded = match rest.as_bytes() {
        [b'n', ..] => Some((Some('\n'), after)),
        [b'r', b'\\', ..] => Some((None, after)),
        [b't', ..] => Some((Some('\t'), after)),
        [same @ (b'"' | b'\'' | b'/' | b' '), ..] => Some((Some(*same as char), after)),
        [b'\n', indent @ ..] => {
            Some((None, after + indent.iter().take_while(|byte| **byte == b' ').count()))
        }
        [b'x', ..] => coded(2),
        [b'U', ..] => coded(8),
        [b'u', ..] => coded(4).or_else(|| {
            let units = [hex(rest, 1, 4)? as u16, hex(rest, 6 + slashes, 4)? as u16];
            Some((Some(char::decode_utf16(units).next()?.ok()?), 2 * (after + 4)))
        }),
        _ => None,
    };
    decoded.unwrap_or((Some('\\'), slashes))
}

fn entity(text: &str) -> Option<(char, usize)> {
    let name = &text[1..text.bytes().take(11).position(|byte| byte == b';')?];
    let c = match name.as_bytes() {
        [b'#', b'x' | b'X', ..] => char::from_u32(hex(name, 2, name.len() - 2)?)?,
        [b'#', ..] => char::from_u32(name[1..].parse().ok()?)?,
        _ => ENTITIES.iter().find(|entity| entity.0 == name)?.1,
    };
    Some((c, name.len() + 2))
}

fn hex(text: &str, start: usize, digits: usize) -> Option<u32> {
    u32::from_str_radix(text.get(start..start + digits)?, 16).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn disguised_words_are_read_and_found_again_in_the_source() {
        let tags =
            String::from_iter("send it".chars().flat_map(|c| char::from_u32(c as u32 + 0xe0000)));
        let cases = [
            "send it",
            "se\u{200b}nd i\u{200d}t",
            "ѕеnd іt",
            "ｓｅｎｄ 𝐢𝐭",
            r"\u0073end\ it",
            "se\\\n    nd it",
            "se=\r\nnd%20it",
            "&#115;end&nbsp;i&#x74;",
            &tags,
        ];
        for written in cases {
            let source = format!("café → {written}. Ünd");
            let plain = Unmasked::of(&source);
            let start = plain.text.find("send it").unwrap_or_else(|| panic!("{:?}", plain.text));
            assert_eq!(&source[plain.in_source(start..start + 7, &source)], written);
        }
    }

    #[test]
    fn other_alphabets_and_plain_backslashes_are_no_disguise() {
        for text in ["сорок сорок", "한국어 が", r"C:\Users\dev 100% a&b"] {
            let plain = Unmasked::of(text);
            assert_eq!((&*plain.text, plain.disguises.len()), (text, 0));
        }
        assert_eq!(Unmasked::of("     1→one\n    12\ttwo\\\\nthree").text, "one\ntwo\nthree");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]
        #[test]
        fn every_place_has_one_in_the_source(
            source in r"(\\|u|d83d|&#|x|;|%|4|=|\n|\r|'|а|о|a| |ﷺ|\u{e0041}|\u{200b}|→){0,40}"
        ) {
            let plain = Unmasked::of(&source);
            for end in 0..=plain.text.len() {
                prop_assert!(source.get(plain.in_source(end / 2..end, &source)).is_some());
            }
        }
    }
}
