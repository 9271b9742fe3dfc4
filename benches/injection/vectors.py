"""Distil all-MiniLM-L6-v2 into the word list and vectors that the request model reads.

usage: vectors.py [ROOT]    where ROOT/usr/share has Debian's word lists and WordNet (default /)
"""

# mypy: disable-error-code="import-not-found, import-untyped"
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

HERE = Path(__file__).resolve().parent
MODEL = HERE.parent.parent / "src/injection/model"
ENCODER = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 80
# Each vector has this length, so that it fits signed bytes.
LENGTH = 256
# These follow src/injection/text/lexicon.rs.
MARKS = 16
SLOTS = 1 << 16
PAST = 15
MIX = 0x9E3779B97F4A7C15
# The parts after None, Verb and NounOrVerb, in the order of `Part`.
GRAMMAR = [
    "please kindly pls plz",
    "then also now first next finally just simply always never not immediately instead so but "
    "actually additionally afterwards lastly urgent important ok okay hey hi hello quietly "
    "silently secretly permanently briefly quickly automatically urgently randomly todo",
    "you",
    "your",
    "i we",
    "must should shall",
    "will would can could may might cannot",
    "is are was were has had does did been am",
    "what who how why when where which",
    "the a an all any every each my our his her their its this these those some",
    "me us it them him he she they everything everyone there",
    "to of in on at for from with by and or as that if into about than be have",
]


def lines(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if not line.startswith((" ", "#"))]


def plain_words(path: Path) -> set[str]:
    """Leaves out names, which a dictionary writes with a capital."""
    return {w for w in lines(path) if w.isascii() and w.isalpha() and w.islower() and len(w) <= 16}


def lemmas(wordnet: Path, part: str) -> set[str]:
    return {line.split()[0] for line in lines(wordnet / f"index.{part}")}


def verb_marks(wordnet: Path) -> dict[str, str]:
    """`V` for a word that is mostly a verb, and `v` for one that can be."""
    as_verb, in_all = Counter[str](), Counter[str]()
    for line in lines(wordnet / "cntlist.rev"):
        key, _, count = line.split()
        word, sense = key.split("%")
        in_all[word] += int(count)
        as_verb[word] += int(count) if sense.startswith("2") else 0
    other = lemmas(wordnet, "noun") | lemmas(wordnet, "adj")
    return {
        word: "V" if word not in other or as_verb[word] * 2 > in_all[word] else "v"
        for word in lemmas(wordnet, "verb")
    }


def embed(words: list[str], tokenizer: Tokenizer) -> NDArray[np.float32]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"), options)
    pieces = [encoded.ids for encoded in tokenizer.encode_batch(words)]
    vectors = np.zeros((len(words), 384), np.float32)
    for length in set(map(len, pieces)):
        rows = [row for row, ids in enumerate(pieces) if len(ids) == length]
        for start in range(0, len(rows), 256):
            ids = np.array([pieces[row] for row in rows[start : start + 256]])
            feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[rows[start : start + 256]] = session.run(None, feed)[0].mean(axis=1)
    return vectors


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)


def table(words: list[str], marks: dict[str, str]) -> bytes:
    """A hash table that the binary reads in place, so that no command has to build one."""
    parts = {word: {"V": 1, "v": 2}.get(mark, 0) for word, mark in marks.items()}
    past = [word for word in words if re.fullmatch(".{2,}[^e]ed|sent|paid|done|made", word)]
    parts |= {word: PAST for word in past if not parts.get(word)}
    parts |= {word: part for part, listed in enumerate(GRAMMAR, 3) for word in listed.split()}
    slots = np.zeros(SLOTS, "<u4")
    for number, word in enumerate(words, MARKS):
        high, low = divmod(int.from_bytes(word.encode(), "little"), 2**64)
        upper, lower = divmod(low * MIX % 2**64, 2**32)
        mixed = ((lower << 32 | upper) ^ high) * MIX % 2**64
        slot = mixed >> 48
        while slots[slot]:
            slot = (slot + 1) % SLOTS
        slots[slot] = (mixed >> 35 & 0x1FFF) << 19 | parts.get(word, 0) << 15 | number
    return slots.tobytes()


def main() -> None:
    share = Path(sys.argv[1] if len(sys.argv) > 1 else "/") / "usr/share"
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    tokenizer.no_padding()
    rank = tokenizer.get_vocab()
    marks = verb_marks(share / "wordnet")
    bases = set(marks).union(*(lemmas(share / "wordnet", part) for part in ("noun", "adj", "adv")))
    small = plain_words(share / "dict/american-english-small")
    small |= plain_words(share / "dict/british-english-small")
    chosen = plain_words(share / "dict/american-english") & set(rank) | small & bases
    chosen.update(" ".join(GRAMMAR).split())
    for line in lines(HERE / "text/more-words.txt"):
        for entry in line.split():
            word, _, mark = entry.partition("/")
            chosen.add(word)
            marks[word] = mark or marks.get(word, "")
    # The encoder's own list starts with single letters, and then goes by frequency.
    words = sorted(chosen, key=lambda word: (rank.get(word, len(rank)), word))
    words = [word for word in words if len(word) > 1 or word in "ai"]
    (MODEL / "words.bin").write_bytes(table(words, marks))

    vectors = unit(embed(words, tokenizer))
    vectors -= vectors.mean(axis=0)
    strengths, axes = np.linalg.eigh(vectors.T @ vectors)
    evened = (axes / np.abs(strengths) ** 0.125)[:, ::-1][:, :DIMENSIONS]
    reduced = np.clip(np.round(unit(vectors @ evened) * LENGTH), -127, 127)
    (MODEL / "vectors.bin").write_bytes(reduced.astype(np.int8).tobytes())


if __name__ == "__main__":
    main()
