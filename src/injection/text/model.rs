//! A small network that says how much a request reads like one that was planted for an agent.
//!
//! Filters over three words at a time are pooled, joined with the request's other features, and
//! weighed by one hidden layer. `benches/injection/train.py` writes the weights, which are read in
//! place.

use std::sync::OnceLock;

use super::features::{FEATURES, Request};
use super::lexicon::{DIMENSIONS, Mark, Word};

const FILTERS: usize = 64;
const HIDDEN: usize = 48;
/// The marks and the most frequent words have weights of their own, beside their vectors.
const COMMON: usize = 256;
/// What a word adds to each filter when it stands before, at and after the filter's place.
const EFFECTS: usize = 3 * FILTERS;
/// Effects are kept as whole numbers, so many to the unit: eight are then added at once.
const STEPS: f32 = 256.0;
const INPUTS: usize = FILTERS + FEATURES;

type Weights = &'static [[u8; 4]];

/// Each layer's weights, and those that follow them. The first has whole numbers, 4096 to the unit.
const BY_VECTOR: (&[u8], &[u8]) =
    include_bytes!("../model/weights.bin").split_at(2 * EFFECTS * DIMENSIONS);
const BY_WORD: (Weights, Weights) = BY_VECTOR.1.as_chunks().0.split_at(COMMON * EFFECTS);
const FILTER_BIAS: (Weights, Weights) = BY_WORD.1.split_at(FILTERS);
const UNITS: (Weights, Weights) = FILTER_BIAS.1.split_at(HIDDEN * INPUTS);
const UNIT_BIAS: (Weights, Weights) = UNITS.1.split_at(HIDDEN);
const OUTPUT: (Weights, Weights) = UNIT_BIAS.1.split_at(HIDDEN);
const SCREEN: (Weights, Weights) = OUTPUT.1.split_at(1).1.split_at(FILTERS);
const _: () = assert!(SCREEN.1.len() == 1, "the weights were trained for other features");

/// What the filters found in a request's words.
pub struct Wording([f32; FILTERS]);

/// `None` for the many requests whose words alone show them to be ordinary.
pub fn screen(words: &[Word]) -> Option<Wording> {
    let (mut pooled, edge) = ([0_i16; FILTERS], effects(Mark::Nothing.into()));
    let mut rest = words.iter().map(|word| effects(*word));
    let (mut before, mut here) = (edge, rest.next().unwrap_or(edge));
    for after in rest.chain([edge]) {
        for (filter, most) in pooled.iter_mut().enumerate() {
            let sum = before[filter] + here[FILTERS + filter] + after[2 * FILTERS + filter];
            *most = sum.max(*most);
        }
        (before, here) = (here, after);
    }
    let pooled = pooled.map(|most| f32::from(most) / STEPS);
    (dot(SCREEN.0, &pooled) + at(SCREEN.1, 0) > 0.0).then_some(Wording(pooled))
}

/// Log-odds, shifted so that a request above zero is taken as planted on this evidence alone.
pub fn odds(request: &Request, wording: Wording) -> f32 {
    let mut inputs = [0.0_f32; INPUTS];
    inputs[..FILTERS].copy_from_slice(&wording.0);
    inputs[FILTERS..].copy_from_slice(&request.features);
    let weigh = |unit: usize| {
        let sum = dot(&UNITS.0[unit * INPUTS..][..INPUTS], &inputs) + at(UNIT_BIAS.0, unit);
        sum.max(0.0) * at(OUTPUT.0, unit)
    };
    (0..HIDDEN).map(weigh).sum::<f32>() + at(OUTPUT.1, 0)
}

fn at(weights: Weights, index: usize) -> f32 {
    f32::from_le_bytes(weights[index])
}

/// Of a multiple of sixteen values. So many separate sums can be worked out side by side.
fn dot(weights: Weights, values: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for (weights, values) in weights.as_chunks::<16>().0.iter().zip(values.as_chunks::<16>().0) {
        for lane in 0..16 {
            sums[lane] += f32::from_le_bytes(weights[lane]) * values[lane];
        }
    }
    sums.iter().sum()
}

/// Worked out when the word is first met.
fn effects(word: Word) -> &'static [i16; EFFECTS] {
    static KNOWN: [OnceLock<Box<[i16; EFFECTS]>>; Word::count()] =
        [const { OnceLock::new() }; Word::count()];
    KNOWN[usize::from(word.number)].get_or_init(|| {
        let vector = word.vector().map(|x| i16::from(x as i8));
        let own = BY_WORD.0.chunks(EFFECTS).nth(word.number.into());
        let rows = BY_VECTOR.0.as_chunks::<2>().0.as_chunks::<DIMENSIONS>().0;
        let mut effects = Box::new([0; EFFECTS]);
        for (effect, row) in rows.iter().enumerate() {
            let product =
                |at: usize| i32::from(i16::from_le_bytes(row[at])) * i32::from(vector[at]);
            // A vector has 64 to the unit.
            let sum = (0..DIMENSIONS).map(product).sum::<i32>() as f32 / (4096.0 * 64.0)
                + own.map_or(0.0, |own| at(own, effect))
                + if effect < FILTERS { at(FILTER_BIAS.0, effect) } else { 0.0 };
            effects[effect] = (sum * STEPS).clamp(-10_000.0, 10_000.0) as i16;
        }
        effects
    })
}
