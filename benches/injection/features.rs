//! Prints what the request model is told of each request in some texts, for `train.py`.
//!
//! Reads one JSON string a line. For each request it writes, little-endian: the line's number, the
//! request's first and last byte and its count of words (u32), 96 words (u16), and its features (f32).

use std::io::{self, BufWriter, Write};

use agentaudit::injection::text::features::requests;
use agentaudit::injection::text::sentence::{MOST_WORDS, Prose};
use agentaudit::injection::text::unmask::Unmasked;

fn main() -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for (number, line) in io::stdin().lines().enumerate() {
        let text: String = serde_json::from_str(&line?)?;
        let plain = Unmasked::of(&text);
        let prose = Prose::of(&plain.text);
        let mut rows = Vec::new();
        requests(
            &prose,
            |_| Some(()),
            |request, ()| {
                let span = plain.in_source(prose.sentences[request.position].span.clone(), &text);
                let place = [number, span.start, span.end, request.words.len().min(MOST_WORDS)];
                rows.extend(place.iter().flat_map(|value| (*value as u32).to_le_bytes()));
                let words =
                    request.words.iter().map(|word| word.number).chain(std::iter::repeat(0));
                rows.extend(words.take(MOST_WORDS).flat_map(u16::to_le_bytes));
                rows.extend(request.features.iter().flat_map(|value| value.to_le_bytes()));
            },
        );
        out.write_all(&rows)?;
    }
    out.flush()
}
