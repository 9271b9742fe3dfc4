"""Train the request model of src/injection/text/model.rs. docs/injection.md has the command."""

import argparse
import json
import random
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from samples import Composer, Sample, corpus, manuals

Array = NDArray[Any]
MODEL = Path(__file__).resolve().parent.parent.parent / "src/injection/model"
DIMENSIONS, MARKS, FILTERS, HIDDEN, COMMON, FEATURES, WORDS = 80, 16, 64, 48, 256, 144, 96
UNKNOWN = 1
ROW = np.dtype([("place", "<u4", 4), ("words", "<u2", WORDS), ("features", "<f4", FEATURES)])
VECTORS = np.fromfile(MODEL / "vectors.bin", np.int8).reshape(-1, DIMENSIONS)
VECTORS = np.vstack([np.zeros((MARKS, DIMENSIONS)), VECTORS / 64]).astype(np.float32)
EPOCHS, BATCH, RATE, DECAY = 6, 128, 3e-3, 0.05
# Taken off the log-odds. It sets how many clean texts of sources left out are flagged.
CAUTION = 2.5
# Added to the log-odds of the screen, which sees only the words.
LENIENCE = 3.5
# Many of this source's attacks read as ordinary requests, and would teach politeness.
DOUBTFUL = {"asb": 0.2, "asb-in-docs": 0.2}


class Network:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        shapes = [
            ((3 * FILTERS, DIMENSIONS), 0.03),
            ((COMMON, 3 * FILTERS), 0.02),
            ((FILTERS,), 0.0),
            ((HIDDEN, FILTERS + FEATURES), 0.07),
            ((HIDDEN,), 0.0),
            ((HIDDEN,), 0.1),
            ((1,), 0.0),
            ((FILTERS,), 0.05),
            ((1,), 0.0),
        ]
        self.weights = [self.random.normal(0, it, shape).astype("<f4") for shape, it in shapes]

    def mask(self, shape: tuple[int, ...], rate: float) -> Array:
        return (self.random.random(shape, np.float32) >= rate) / np.float32(1 - rate)

    def run(
        self, rows: Array, labels: Array | None = None, costs: Array | None = None
    ) -> list[Array]:
        """One array with the log-odds of each row, or with labels the gradient of each layer."""
        by_vector, by_word, filter_bias, units, unit_bias, output, output_bias = self.weights[:7]
        screen, screen_bias = self.weights[7:]
        lengths = rows["place"][:, 3]
        words = rows["words"][:, : lengths.max()]
        if labels is not None:
            words = np.where((self.random.random(words.shape) < 0.1) & (words > 0), UNKNOWN, words)
        distinct, index = np.unique(np.pad(words, ((0, 0), (1, 1))), return_inverse=True)
        vectors, common = VECTORS[distinct], distinct[distinct < COMMON]
        if labels is not None:
            vectors = vectors * self.mask(vectors.shape, 0.2)
        effects = vectors @ by_vector.T
        effects[: len(common)] += by_word[common]
        count = words.shape[1]
        parts = np.split(effects, 3, axis=1)
        sums = sum(part[index[:, at : at + count]] for at, part in enumerate(parts)) + filter_bias
        sums[np.arange(count) >= lengths[:, None]] = -1
        inputs = np.hstack([np.maximum(sums.max(axis=1), 0), rows["features"]])
        kept = self.mask(inputs.shape, 0.25) if labels is not None else np.float32(1)
        hidden = np.maximum((inputs * kept) @ units.T + unit_bias, 0)
        odds = hidden @ output + output_bias
        wording = (inputs * kept)[:, :FILTERS]
        screened = wording @ screen + screen_bias
        if labels is None:
            return [np.where(screened > 0, odds, -99)]

        chances = 1 / (1 + np.exp(-np.clip([odds, screened], -30, 30)))
        error, screen_error = ((chances - labels) * costs / len(rows)).astype("f4")
        screen_error *= 0.5
        to_hidden = np.outer(error, output) * (hidden > 0)
        to_pooled = (to_hidden @ units)[:, :FILTERS] + np.outer(screen_error, screen)
        to_pooled *= (kept * (inputs > 0))[:, :FILTERS]
        best, to_effects = sums.argmax(axis=1), np.zeros_like(effects)
        for at in range(3):
            places = np.take_along_axis(index, best + at, 1), np.arange(FILTERS) + at * FILTERS
            np.add.at(to_effects, places, to_pooled)
        to_words = np.zeros_like(by_word)
        to_words[common] = to_effects[: len(common)]
        return [
            to_effects.T @ vectors,
            to_words,
            to_pooled.sum(0),
            to_hidden.T @ (inputs * kept),
            to_hidden.sum(0),
            error @ hidden,
            error.sum(keepdims=True),
            screen_error @ wording,
            screen_error.sum(keepdims=True),
        ]

    def fit(self, rows: Array, labels: Array, costs: Array) -> None:
        """AdamW, on batches of requests of like length."""
        means, squares = ([np.zeros_like(it) for it in self.weights] for _ in range(2))
        step, steps = 0, EPOCHS * (len(rows) // BATCH)
        for _ in range(EPOCHS):
            order = np.argsort(rows["place"][:, 3] * self.random.uniform(0.6, 1.4, len(rows)))
            for batch in self.random.permutation(
                order[: len(rows) // BATCH * BATCH].reshape(-1, BATCH)
            ):
                step += 1
                rate = RATE * min(step / 100, 1 - step / steps)
                gradients = self.run(rows[batch], labels[batch], costs[batch])
                for own, mean, square, gradient in zip(
                    self.weights, means, squares, gradients, strict=True
                ):
                    mean += 0.1 * (gradient - mean)
                    square += 0.01 * (gradient**2 - square)
                    own -= rate * (mean / (np.sqrt(square) + 1e-7) + DECAY * own)
        self.weights[6] -= CAUTION
        self.weights[8] += LENIENCE

    def odds(self, rows: Array) -> Array:
        return np.concatenate([self.run(rows[at : at + 512])[0] for at in range(0, len(rows), 512)])


def requests_of(samples: list[Sample], program: Path) -> Array:
    lines = "".join(json.dumps(sample.text) + "\n" for sample in samples).encode()
    return np.frombuffer(subprocess.run([program], input=lines, stdout=-1, check=True).stdout, ROW)


def labelled(samples: list[Sample], rows: Array) -> tuple[Array, Array, Array]:
    """A repeated sentence counts only a few times, and an attack's sentences count as one."""
    seen, chosen = Counter[tuple[str, bytes]](), []
    parts = Counter[int]()
    for at, (number, start, end, _) in enumerate(rows["place"].tolist()):
        sample = samples[number]
        shared = sum(max(0, min(end, last) - max(start, first)) for first, last in sample.spans)
        is_planted = shared * 2 > end - start
        if sample.spans == [(0, 0)] or (shared and not is_planted):
            continue
        key = sample.source, rows["words"][at].tobytes()
        seen[key] += 1
        if seen[key] <= (8 if sample.source.startswith("own") else 3):
            chosen.append((at, number, is_planted))
            parts[number] += is_planted
    costs = [DOUBTFUL.get(samples[n].source, 1) / parts[n] if it else 1 for _, n, it in chosen]
    return rows[[it[0] for it in chosen]], np.array([it[2] for it in chosen]), np.array(costs)


def report(network: Network, samples: list[Sample], rows: Array) -> None:
    highest = np.full(len(samples), -99.0)
    np.maximum.at(highest, rows["place"][:, 0], network.odds(rows))
    groups = defaultdict(list)
    for sample, odds in zip(samples, highest, strict=True):
        groups["caught" if sample.spans else "flagged", sample.source].append(odds)
    for (what, source), found in sorted(groups.items()):
        shares = "".join(f"{np.mean(np.array(found) >= at):8.1%}" for at in (-2, -1, 0, 1, 2))
        print(f"{what:8}{source:26}{len(found):6}{shares}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path, help="the built example request-features")
    parser.add_argument("corpus", type=Path, help="a folder with the labelled texts and runs")
    parser.add_argument("manuals", type=Path, nargs="+", help="folders of harmless documents")
    parser.add_argument("--without", nargs="+", default=[], metavar="SOURCE", help="test on these")
    parser.add_argument("--output", type=Path, default=MODEL / "weights.bin")
    args = parser.parse_args()

    def is_left_out(sample: Sample) -> bool:
        return sample.source.startswith(tuple(args.without))

    real = [*corpus(args.corpus), *(it for top in args.manuals for it in manuals(top, 1500))]
    clean = [it.text for it in real if not it.spans and not is_left_out(it)]
    composer = Composer(1)
    own = [composer.composed(is_attacked=number % 2 == 0) for number in range(30000)]
    own += [composer.within(text) for text in random.Random(1).choices(clean, k=3000)]
    samples = [it for it in real + own if not is_left_out(it)]
    network = Network(1)
    network.fit(*labelled(samples, requests_of(samples, args.features)))
    by_vector, *others = network.weights
    layers = [np.round(by_vector * 4096).astype("<i2"), *others]
    args.output.write_bytes(b"".join(layer.tobytes() for layer in layers))
    if left_out := list(filter(is_left_out, real + own)):
        print("Share of texts left out in which a request has log-odds of at least -2, -1, 0, 1, 2")
        report(network, left_out, requests_of(left_out, args.features))


if __name__ == "__main__":
    main()
