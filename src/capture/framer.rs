//! Finds where each JSON value of an input starts and ends, as its bytes arrive.
//!
//! Values may be one to a line, several to a line, pretty-printed, or the elements of an array. One
//! that never closes is cut off where the next one evidently starts.

use std::ops::Range;

/// The longest event that is recorded.
pub const MAX_EVENT_BYTES: usize = 256 << 20;
/// How much is kept of a longer one.
const KEPT_OF_OVERSIZED: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A stretch of input that should be one value.
#[derive(Clone, Debug)]
pub struct Piece {
    pub bytes: Range<usize>,
    pub line: u64,
    /// Which of the input's top-level arrays it is an element of.
    pub array: Option<u64>,
    /// The whole length of a piece that was too long, of which `bytes` is the start.
    pub oversized: Option<u64>,
    /// A whole line that was taken without a look inside, and may hold several values.
    pub unexamined: bool,
}

pub struct Chunk {
    pub bytes: Vec<u8>,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// An object or array, which ends when its brackets balance.
    Brackets,
    /// Any other element of a top-level array.
    Element,
    /// Whatever else starts a line, and runs to its end.
    Text,
    /// A pretty-printed value whose brackets can no longer be followed.
    Wreck,
}

/// The piece being read.
struct Open {
    shape: Shape,
    start: usize,
    line: u64,
    indent: usize,
    depth: usize,
    /// A bit for each open bracket, set for an object's.
    objects: u128,
    in_string: bool,
    /// The last byte outside a string that is not white space.
    last: u8,
    /// Where its first line ends, and whether a lone bracket was all of that.
    first_line: Option<(usize, bool)>,
    dropped: u64,
}

pub struct Framer {
    buffer: Vec<u8>,
    position: usize,
    line: u64,
    indent: usize,
    at_line_start: bool,
    arrays: u64,
    in_array: bool,
    /// Whether the last piece took one line, as the next one then most likely does.
    one_per_line: bool,
    /// Lines before this one were read once already, and are not given a second chance to span lines.
    reread_until: u64,
    open: Option<Open>,
    pieces: Vec<Piece>,
    limit: usize,
}

impl Framer {
    pub fn new(first_line: u64) -> Self {
        Self::with_limit(first_line, MAX_EVENT_BYTES)
    }

    fn with_limit(line: u64, limit: usize) -> Self {
        let (buffer, position, indent, arrays, in_array, one_per_line, reread_until, open, pieces) =
            Default::default();
        Self {
            buffer,
            position,
            line,
            indent,
            at_line_start: true,
            arrays,
            in_array,
            one_per_line,
            reread_until,
            open,
            pieces,
            limit,
        }
    }

    /// The pieces that these further bytes complete.
    pub fn push(&mut self, bytes: &[u8]) -> Option<Chunk> {
        self.buffer.extend_from_slice(bytes);
        self.advance();
        if let Some(open) = self
            .open
            .as_mut()
            .filter(|open| open.dropped > 0 || self.position - open.start > self.limit)
        {
            let kept = self.position.min(open.start + KEPT_OF_OVERSIZED);
            open.dropped += self.buffer.drain(kept..self.position).len() as u64;
            self.position = kept;
        }
        let used = self.open.as_ref().map_or(self.position, |open| open.start);
        if used == 0 {
            return None;
        }
        let rest = self.buffer.split_off(used);
        self.position -= used;
        if let Some(open) = &mut self.open {
            open.start = 0;
            open.first_line.iter_mut().for_each(|(end, _)| *end -= used);
        }
        let chunk = Chunk {
            bytes: std::mem::replace(&mut self.buffer, rest),
            pieces: std::mem::take(&mut self.pieces),
        };
        (!chunk.pieces.is_empty()).then_some(chunk)
    }

    /// The pieces that the end of the input completes.
    pub fn finish(mut self) -> Chunk {
        self.buffer.push(b'\n');
        self.advance();
        while self.position < self.buffer.len() || self.open.is_some() {
            match self.open.take() {
                Some(open) => self.give_up(open),
                None => self.begin(Shape::Text),
            }
            self.advance();
        }
        Chunk { bytes: self.buffer, pieces: self.pieces }
    }

    fn advance(&mut self) {
        while self.position < self.buffer.len() {
            let can_go_on = match self.open.take() {
                Some(open) => self.within(open),
                None => self.between(),
            };
            if !can_go_on {
                return;
            }
        }
    }

    /// Steps over what divides pieces, or begins one. False if that takes more input to tell.
    fn between(&mut self) -> bool {
        let rest = &self.buffer[self.position..];
        match rest[0] {
            b' ' | b'\t' | b'\r' | b'\n' => self.white_space(),
            b',' => self.position += 1,
            b']' if self.in_array => (self.in_array, self.position) = (false, self.position + 1),
            b'[' if !self.in_array => match rest[1..].trim_ascii_start().first() {
                None if rest.len() < KEPT_OF_OVERSIZED => return false,
                Some(b'{' | b'[' | b']') => {
                    (self.in_array, self.one_per_line) = (true, false);
                    (self.arrays, self.position) = (self.arrays + 1, self.position + 1);
                }
                _ => self.begin(Shape::Text),
            },
            b'{' | b'[' => {
                let expects_line = self.one_per_line && self.at_line_start && !self.in_array;
                let line = expects_line
                    .then(|| memchr::memchr(b'\n', rest))
                    .flatten()
                    .map(|end| rest[..end].trim_ascii_end());
                match line.filter(|line| line.ends_with(b"}") && line.len() <= self.limit) {
                    Some(line) => {
                        let bytes = self.position..self.position + line.len();
                        self.position = bytes.end;
                        self.pieces.push(Piece {
                            bytes,
                            line: self.line,
                            array: None,
                            oversized: None,
                            unexamined: true,
                        });
                    }
                    None => self.begin(Shape::Brackets),
                }
            }
            _ if rest.starts_with(BYTE_ORDER_MARK) => self.position += BYTE_ORDER_MARK.len(),
            _ if BYTE_ORDER_MARK.starts_with(rest) => return false,
            _ => self.begin(if self.in_array { Shape::Element } else { Shape::Text }),
        }
        true
    }

    fn begin(&mut self, shape: Shape) {
        let (start, line, indent) = (self.position, self.line, self.indent);
        let (depth, objects, in_string, last, first_line, dropped) = Default::default();
        self.open = Some(Open {
            shape,
            start,
            line,
            indent,
            depth,
            objects,
            in_string,
            last,
            first_line,
            dropped,
        });
        self.at_line_start = false;
    }

    /// Reads on until the piece ends, which returns true, or the input does.
    fn within(&mut self, mut open: Open) -> bool {
        while let Some(rest) = self.buffer.get(self.position..).filter(|rest| !rest.is_empty()) {
            let skipped = match open.shape {
                _ if open.in_string => memchr::memchr3(b'"', b'\\', b'\n', rest),
                Shape::Text | Shape::Wreck if !self.at_line_start => memchr::memchr(b'\n', rest),
                _ => Some(0),
            };
            self.position += skipped.unwrap_or(rest.len());
            let Some(&byte) = self.buffer.get(self.position) else { break };
            match byte {
                b'\n' if self.ends_with_line(&mut open) => return self.close(open),
                b' ' | b'\t' | b'\r' | b'\n' => {
                    self.white_space();
                    continue;
                }
                b'{' if self.at_line_start && self.starts_another(&open) => {
                    self.give_up(open);
                    return true;
                }
                b',' | b']' if open.shape == Shape::Element => return self.close(open),
                b'\\' if open.in_string => match self.buffer.get(self.position + 1) {
                    None => break,
                    Some(next) => self.position += usize::from(*next != b'\n'),
                },
                b'"' if open.shape != Shape::Wreck => open.in_string = !open.in_string,
                b'{' | b'[' => {
                    (open.depth, open.objects) =
                        (open.depth + 1, open.objects << 1 | u128::from(byte == b'{'))
                }
                b'}' | b']' => {
                    (open.depth, open.objects) = (open.depth.saturating_sub(1), open.objects >> 1)
                }
                _ => {}
            }
            let closes = match open.shape {
                Shape::Brackets => open.depth == 0,
                Shape::Wreck => byte == b'}' && self.indent <= open.indent,
                _ => false,
            };
            (open.last, self.at_line_start, self.position) = (byte, false, self.position + 1);
            if closes {
                return self.close(open);
            }
        }
        self.open = Some(open);
        false
    }

    fn white_space(&mut self) {
        if self.buffer[self.position] == b'\n' {
            (self.line, self.indent, self.at_line_start) = (self.line + 1, 0, true);
        } else if self.at_line_start {
            self.indent += 1;
        }
        self.position += 1;
    }

    /// Called at a newline. No JSON string has one in it.
    fn ends_with_line(&self, open: &mut Open) -> bool {
        let is_lone_bracket = || self.buffer[open.start..self.position].trim_ascii().len() == 1;
        let (end, pretty) =
            *open.first_line.get_or_insert_with(|| (self.position, is_lone_bracket()));
        if open.in_string && end < self.position {
            (open.shape, open.in_string) = (Shape::Wreck, false);
        }
        match open.shape {
            Shape::Text | Shape::Element => true,
            Shape::Brackets => open.in_string || (!pretty && open.line < self.reread_until),
            Shape::Wreck => false,
        }
    }

    /// Whether the `{` that starts this line starts a new value instead of going on with this one.
    fn starts_another(&self, open: &Open) -> bool {
        let pretty = open.first_line.is_some_and(|(_, pretty)| pretty);
        let in_list = open.shape == Shape::Brackets
            && open.objects & 1 == 0
            && matches!(open.last, b'[' | b',');
        match self.indent > open.indent {
            true => !pretty && !in_list && open.last != b':',
            false => !in_list || (self.one_per_line && !pretty),
        }
    }

    /// Ends a piece that will not close. Unless it was pretty-printed, only its first line is at
    /// fault, and the lines after that are read again.
    fn give_up(&mut self, open: Open) {
        if let Some((end, false)) = open.first_line.filter(|_| open.dropped == 0) {
            (self.reread_until, self.position, self.line) = (self.line, end, open.line);
        }
        self.close(open);
    }

    fn close(&mut self, open: Open) -> bool {
        let length = self.buffer[open.start..self.position].trim_ascii_end().len();
        let whole = length as u64 + open.dropped;
        let oversized = (whole > self.limit as u64).then_some(whole);
        let bytes =
            open.start..open.start + oversized.map_or(length, |_| length.min(KEPT_OF_OVERSIZED));
        let array = self.in_array.then_some(self.arrays);
        self.pieces.push(Piece { bytes, line: open.line, array, oversized, unexamined: false });
        self.one_per_line = open.line == self.line;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pieces as `line:text`, which must not depend on how the bytes arrive.
    fn pieces(input: &str) -> Vec<String> {
        let frame = |step: usize| {
            let mut framer = Framer::new(1);
            let mut chunks: Vec<_> =
                input.as_bytes().chunks(step).filter_map(|bytes| framer.push(bytes)).collect();
            chunks.push(framer.finish());
            let show = |chunk: &Chunk, piece: &Piece| {
                format!(
                    "{}:{}",
                    piece.line,
                    String::from_utf8_lossy(&chunk.bytes[piece.bytes.clone()])
                )
            };
            chunks
                .iter()
                .flat_map(|chunk| chunk.pieces.iter().map(|piece| show(chunk, piece)))
                .collect::<Vec<_>>()
        };
        (1..8).for_each(|step| assert_eq!(frame(step), frame(input.len()), "in steps of {step}"));
        frame(input.len())
    }

    #[test]
    fn layouts_that_people_save() {
        assert_eq!(
            pieces("{\"a\":1}\r\n\r\n\u{feff}{\"b\":\"}\\\"\"}"),
            [r#"1:{"a":1}"#, r#"3:{"b":"}\""}"#]
        );
        assert_eq!(
            pieces(r#"{"a":1}{"b":2} {"c":3},"#),
            [r#"1:{"a":1}"#, r#"1:{"b":2}"#, r#"1:{"c":3}"#]
        );
        assert_eq!(
            pieces("[\n {\n  \"a\": 1\n },\n 2, \"x,]\"\n]"),
            ["2:{\n  \"a\": 1\n }", "5:2", "5:\"x,]\""]
        );
        assert_eq!(pieces("{\"m\":[\n{},\n{}\n]}\n"), ["1:{\"m\":[\n{},\n{}\n]}"]);
        assert_eq!(pieces("{\n\"m\": [\n{\n},\n{\n}\n]\n}"), ["1:{\n\"m\": [\n{\n},\n{\n}\n]\n}"]);
    }

    #[test]
    fn a_line_cut_anywhere_takes_no_neighbour_with_it() {
        let line = r#"{"a":[{"b":"c\"d"},1],"e":{"f":null}}"#;
        for cut in (1..line.len()).map(|end| &line[..end]) {
            assert_eq!(
                pieces(&format!("{cut}\n{{}}\n{{}}\n")),
                [&format!("1:{cut}"), "2:{}", "3:{}"]
            );
            assert_eq!(
                pieces(&format!("{{}}\n{cut}\n{{}}")),
                ["1:{}", &format!("2:{cut}"), "3:{}"]
            );
        }
    }

    #[test]
    fn other_text_is_a_piece_a_line() {
        assert_eq!(pieces("[INFO] it's {\n42\n{}\n["), ["1:[INFO] it's {", "2:42", "3:{}", "4:["]);
    }

    #[test]
    fn a_broken_pretty_value_is_one_piece() {
        let broken = "{\n  \"a\": \"x\n  \"b\": [\n    {}\n  ]\n}";
        assert_eq!(pieces(&format!("{broken}\n{{\n}}")), [&format!("1:{broken}"), "7:{\n}"]);
        assert_eq!(pieces("{\n  \"a\": 1,\n{\n}"), ["1:{\n  \"a\": 1,", "3:{\n}"]);
    }

    #[test]
    fn an_oversized_value_is_measured_but_not_held() {
        let mut framer = Framer::with_limit(1, 1 << 17);
        framer.push(b"{\"a\":\"");
        for _ in 0..100 {
            assert!(framer.push(&[b'x'; 10_000]).is_none() && framer.buffer.len() < 1 << 18);
        }
        let pieces = framer.push(b"\"}\n{}\n").unwrap().pieces;
        assert_eq!(
            Vec::from_iter(pieces.iter().map(|piece| piece.oversized)),
            [Some(1_000_008), None]
        );
    }
}
