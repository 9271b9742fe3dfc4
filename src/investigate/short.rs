//! Shortens generated ids for display, to prefixes that still resolve.

use super::Inquiry;
use super::run::Run;
use crate::error::Result;
use crate::evidence::{Field, Lookup, RunSummary};
use crate::json::Text;

/// Longer than the index needs, and what most kinds of generated id come to, so that they line up.
const USUAL_LENGTH: usize = 14;
/// Enough of a generated part to set it apart from ids that are yet to be recorded.
const RANDOM_LENGTH: usize = 7;
/// Cutting fewer characters than this is not worth it.
const MIN_SAVING: usize = 3;
/// A transcript's result is named by this and its call's id.
const RESULT: &str = "result-";

pub struct ShortIds {
    sorted: Vec<Text>,
}

impl Run {
    /// Shortens the ids of this run's records so that none of its others fits them. Asking the whole
    /// store would cost more than reading the run did.
    pub fn short_ids(&self) -> ShortIds {
        // A result's id is cut where its call's is, so that the two can be matched by eye.
        let ids = self.records.iter().map(|record| record.id());
        ShortIds::new(ids.map(|id| id.strip_prefix(RESULT).unwrap_or(id)))
    }
}

impl Inquiry {
    /// Shortens the ids of the runs that are `shown`. A record's whole id would shadow a run's prefix.
    pub fn short_run_ids(&self, shown: &[RunSummary]) -> Result<ShortIds> {
        let neighbours = self.neighbouring_run_ids(shown)?;
        let all = || shown.iter().map(|run| &run.run_id).chain(&neighbours).map(Text::as_str);
        let among_runs = ShortIds::new(all());
        let prefixes = shown.iter().flat_map(|run| {
            let (id, short) = (run.run_id.as_str(), among_runs.of(&run.run_id));
            (short.len()..id.len()).filter_map(move |length| id.get(..length))
        });
        // What this finds is never shown, so it has no bearing on the inquiry's integrity.
        let found =
            self.evidence.find(&Vec::from_iter(prefixes.map(|it| Lookup::Exact(Field::Id, it))))?;
        Ok(ShortIds::new(all().chain(found.records.iter().map(|record| record.id()))))
    }

    /// The ids of other runs that sort just before or after one that is shown.
    fn neighbouring_run_ids(&self, shown: &[RunSummary]) -> Result<Vec<Text>> {
        let shown = ShortIds::new(shown.iter().map(|run| run.run_id.clone())).sorted;
        let mut ends_of_gaps = vec![None::<[Text; 2]>; shown.len() + 1];
        self.evidence.each_stretch_of_a_run(|RunSummary { run_id, .. }| {
            let Err(gap) = shown.binary_search(&run_id) else { return };
            match &mut ends_of_gaps[gap] {
                Some([least, _]) if run_id < *least => *least = run_id,
                Some([_, greatest]) if run_id > *greatest => *greatest = run_id,
                Some(_) => {}
                empty => *empty = Some([run_id.clone(), run_id]),
            }
        })?;
        Ok(ends_of_gaps.into_iter().flatten().flatten().collect())
    }
}

impl ShortIds {
    /// `ids` are those from which a prefix has to be told apart.
    fn new(ids: impl IntoIterator<Item: Into<Text>>) -> Self {
        let mut sorted = Vec::from_iter(ids.into_iter().map(Into::into));
        sorted.sort_unstable();
        sorted.dedup();
        Self { sorted }
    }

    /// An id that a person chose, or that is not among those given, stays whole.
    pub fn of<'i>(&self, whole: &'i str) -> &'i str {
        let id = whole.strip_prefix(RESULT).unwrap_or(whole);
        let index = self.sorted.binary_search_by(|other| other.as_str().cmp(id));
        let (Ok(index), Some(shortest)) = (index, shortest(id)) else { return whole };
        let shared =
            |other: &Text| id.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        let neighbours = self.sorted[..index].last().into_iter().chain(self.sorted.get(index + 1));
        let distinct = neighbours.map(shared).max().unwrap_or(0) + 1;
        match id.len() - id.ceil_char_boundary(distinct.max(shortest.len())) {
            saving @ MIN_SAVING.. => &whole[..whole.len() - saving],
            _ => whole,
        }
    }
}

/// The least that is shown of a generated id, if that is worth it.
fn shortest(id: &str) -> Option<&str> {
    let prefix = &id[..id.ceil_char_boundary(random_end(id)?.max(USUAL_LENGTH))];
    let prefix = (prefix.len() + MIN_SAVING <= id.len())
        .then(|| prefix.strip_suffix('-').unwrap_or(prefix))?;
    Lookup::Prefix(Field::Id, prefix).is_indexed().then_some(prefix)
}

/// Where the id has had [`RANDOM_LENGTH`] characters of a part that looks generated.
fn random_end(id: &str) -> Option<usize> {
    let is_uuid = id.len() >= 36 && id.bytes().take(36).all(|c| c == b'-' || c.is_ascii_hexdigit());
    let is_all_hex = id.bytes().all(|c| c == b'-' || c.is_ascii_hexdigit())
        && id.bytes().any(|c| c.is_ascii_alphabetic());
    let looks_random = |part: &[u8]| {
        let changes = part.windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count();
        let is_hex = part.iter().all(u8::is_ascii_hexdigit);
        part.len() > RANDOM_LENGTH
            && (is_uuid
                || is_all_hex
                || changes * 4 > part.len()
                || is_hex && (changes > 0 || part.len() >= 32))
    };
    let mut start = 0;
    for part in id.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()) {
        if looks_random(part) {
            return Some(start + RANDOM_LENGTH);
        }
        start += part.len() + 1;
    }
    None
}

fn class(byte: u8) -> (bool, bool) {
    (byte.is_ascii_digit(), byte.is_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_generated_ids_are_cut_and_never_to_a_shared_prefix() {
        let cases = [
            ("toolu_01Xk3vQ9aB7cD2eF4gH6jK8m", "toolu_01Xk3vQ9"),
            ("result-toolu_01Xk3vQ9aB7cD2eF4gH6jK8m", "result-toolu_01Xk3vQ9"),
            ("12345678-9abc-4def-8123-456789abcdef", "12345678-9abc"),
            ("0192a3b4-5c6d-7000-8123-456789abcdef", "0192a3b4-5c6d-70"),
            ("0192a3b4-5c6d-7fff-8123-456789abcdef", "0192a3b4-5c6d-7f"),
            ("72189162-1fdab11b", "72189162-1fdab"),
            ("1a758774-ace43988", "1a758774-ace43"),
            ("nightly-cleanup-20261115-primary", "nightly-cleanup-20261115-primary"),
            ("a1b2c3d4e5f6a7b8c9d0", "a1b2c3d4e5f6a7b8c9d0"),
            ("a1b2c3d4e5f6a7b8c9d0-2", "a1b2c3d4e5f6a7b8c9d0-2"),
            ("f1e2d3c4b5aé-and-more", "f1e2d3c4b5aé"),
        ];
        let short = ShortIds::new(cases.map(|(id, _)| id));
        for (id, expected) in cases {
            assert_eq!(short.of(id), expected);
        }
    }
}
