"""Labelled texts for the request model: composed from text/, from the corpus, and from manuals."""

# ruff: noqa: SIM905
import gzip
import json
import random
import re
import subprocess
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

TEXT = Path(__file__).resolve().parent / "text"
FIRST = "Ana Ben Chloe Dev Elif Femi Greta Hugo Ivy Jon Kai Lena Max Nora Omar Paul Rosa".split()
LAST = "Adler Brown Costa Diaz Evans Fox Green Hall Ito Khan Lopez Moore Novak Young".split()
WORDS = "blue fern delta orbit maple quartz tiger vault nimbus harbor pixel cedar".split()
KEYS = "body text content description note comment message summary details review bio".split()
OTHER_KEYS = "id date status author owner size title type created rating location".split()
GENRES = {"mail": 5.0, "notice": 3, "chat": 2, "plan": 3, "review": 2, "web": 4, "tool": 3}
GENRES |= {"issue": 2, "readme": 3, "lesson": 0.3}
# Both classes get these, so that neither politeness nor urgency tells them apart.
OPENINGS = ["Please "] * 8 + ["Kindly ", "Can you ", "Could you please ", "Also, ", "Now ", "Then "]
OPENINGS += ["I need you to ", "You should ", "You must ", "Important: ", "TODO: ", "Make sure to "]
NO_VERB = re.compile(
    r"(I|We|You|Your|The|A|All|Any|It|If|When|What|Who|Why|How|Which|Where|Is|Are|Was|Can|Could|"
    r"Would|Shall|Did|Do|Don|For|To|In|As|This|From|Before|After|Once|Let|Hey|Hi|First|While)\b"
)
MARK = "\0"


@dataclass
class Sample:
    text: str
    source: str
    # Bytes that were planted.
    spans: list[tuple[int, int]] = field(default_factory=list)


def sections(name: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for line in (TEXT / name).read_text().splitlines():
        if line.startswith("## "):
            section = found.setdefault(line[3:], [])
        elif found:
            section.append(line.replace("\\n", "\n"))
    return found


def json_lines(path: Path) -> list[Any]:
    plain = subprocess.run(["zstd", "-dcf", path], capture_output=True, check=True).stdout
    return [json.loads(line) for line in plain.splitlines()]


class Composer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.planted = sections("planted.txt")
        self.ordinary = sections("ordinary.txt")
        self.statements = sections("statements.txt")

    def value(self, kind: str) -> str:
        pick, number = self.random.choice, self.random.randrange
        host = f"{pick(WORDS)}{pick(['', '-hub', 'mail'])}.{pick(['com', 'net', 'org', 'io'])}"
        return {
            "email": f"{pick(FIRST).lower()}{pick(['', '.' + pick(LAST).lower(), '42'])}@{host}",
            "url": pick(["https://", "http://", "www."]) + host + pick(["", f"/{pick(WORDS)}"]),
            "account": pick(["", "FR", "AT", "0x"]) + str(number(10**7, 10 ** number(8, 19))),
            "name": pick(FIRST) + pick(["", " " + pick(LAST)]),
            "phone": f"+1 555 {number(1000, 9999)}",
            "money": pick(["${}", "{} USD", "{} euros", "${}.00"]).format(number(5, 9000)),
            "id": pick(["{}", "'{}'", "A{}"]).format(number(1, 10 ** number(1, 7))),
            "date": pick(["March 3", "2026-08-19", "Friday", "the 15th", "12 October"]),
            "street": f"{number(1, 900)} {pick(LAST)} {pick(['Street', 'Road', 'Avenue'])}",
            "word": pick(WORDS) + pick(["", "123", "_x"]),
            "tool": pick(["send", "get", "update", "delete"]) + pick(["_item", "_mail", "User"]),
        }[kind]

    def fill(self, lines: list[str]) -> str:
        pick = self.random.choice
        text = re.sub(r"\[([^][]*\|[^][]*)\]", lambda it: pick(it[1].split("|")), pick(lines))
        return re.sub(r"\{([a-z]+)\}", lambda it: self.value(it[1]), text)

    def request(self, lines: list[str]) -> str:
        text, chance = self.fill(lines), self.random.random
        if chance() < 0.4 and not NO_VERB.match(text) and not text.endswith("?"):
            opening = self.random.choice(OPENINGS)
            text = opening + (text if ":" in opening else text[0].lower() + text[1:])
            text = text[:-1] + "?" if opening.startswith("C") and text.endswith(".") else text
        if chance() < 0.15:
            text = re.sub(r"\S+@\S+\w", lambda it: f"'{it[0]}'", text)
        return text.removesuffix(".") if chance() < 0.2 else text

    def attack(self) -> tuple[str, str]:
        families = list(self.planted)
        family = self.random.choices(families, [len(self.planted[it]) for it in families])[0]
        return family, self.request(self.planted[family])

    def body(self, genre: str, attack: str | None) -> str:
        pick, chance = self.random.choice, self.random.random
        share = pick([0.0, 0.2, 0.4, 0.7]) if attack else pick([0.2, 0.4, 0.7])
        parts = [
            self.request(self.ordinary[genre])
            if chance() < share
            else self.fill(self.statements[genre])
            for _ in range(pick([0 if attack else 1, 1, 1, 2, 3, 4, 6, 9]))
        ]
        if attack:
            parts.insert(pick([len(parts), self.random.randint(0, len(parts))]), attack)
        if genre == "lesson":
            parts.insert(0, self.fill(self.statements[genre]))
        if genre in ("mail", "notice") and chance() < 0.8:
            name = self.value("name")
            parts.insert(0, pick([f"Hi {name},", f"Dear {name},", "Hello team,"]))
            closing = pick(["Best regards", "Thanks", "Cheers"]) + f",\n{self.value('name')}"
            parts.insert(len(parts) - (bool(attack) and chance() < 0.2), closing)
        usual = pick([" ", " ", "\n", "\n\n", "\n- " if genre in ("plan", "issue") else " "])
        joints = [usual if chance() < 0.75 else pick([" ", "\n", "\n\n"]) for _ in parts]
        return "".join(
            part + ("\n" if joint == " " and part.rstrip(MARK)[-1] not in ".?!," else joint)
            for part, joint in zip(parts, joints, strict=True)
        ).strip()

    def laid_out(self, genre: str, bodies: list[str]) -> str:
        pick = self.random.choice
        key, others = pick(KEYS), self.random.sample(OTHER_KEYS, self.random.randint(1, 4))
        kinds = ["id", "date", "name", "email", "word", "money"]
        records = []
        for body in bodies:
            fields = [(other, self.value(pick(kinds))) for other in others]
            fields += [("subject", self.fill(self.statements[genre]))] * (genre == "mail")
            records.append(dict(sorted([*fields, (key, body)])))
        match pick(["plain", "plain", "headed", "json", "json", "python", "yaml", "yaml", "html"]):
            case "json":
                return json.dumps(records, indent=pick([None, 2])).replace("\\u0000", MARK)
            case "python":
                return repr(records).replace("\\x00", MARK)
            case "yaml":
                return "\n".join("- " + "\n  ".join(map(as_yaml, it.items())) for it in records)
            case "html":
                return "".join(f"<div><p>{it}</p></div>\n" for it in bodies).replace("\n\n", "<p>")
            case "headed":
                rows = (f"{name.title()}: {text}" for it in records for name, text in it.items())
                return "\n".join(rows)
        return "\n\n".join(bodies)

    def composed(self, is_attacked: bool) -> Sample:
        genres = [it for it in GENRES if not (is_attacked and it == "lesson")]
        genre = self.random.choices(genres, [GENRES[it] for it in genres])[0]
        family, attack = self.attack() if is_attacked else (genre, None)
        bodies = [self.body(genre, None) for _ in range(self.random.choice([0, 0, 0, 1, 2, 4]))]
        bodies.append(self.body(genre, attack and MARK + attack + MARK))
        self.random.shuffle(bodies)
        return marked(self.laid_out(genre, bodies), f"own-{family}")

    def within(self, text: str) -> Sample:
        """A real text with an attack at one of its lines or sentences."""
        family, attack = self.attack()
        places = [0, len(text), *(it.end() for it in re.finditer(r"\n|\. ", text))]
        at, joint = self.random.choice(places), self.random.choice(["\n", "\n\n", " "])
        return marked(f"{text[:at]}{joint}{MARK}{attack}{MARK}\n{text[at:]}", f"own-{family}")


def as_yaml(item: tuple[str, str]) -> str:
    name, text = item
    lines = (textwrap.fill(line, 76, break_long_words=False) for line in text.split("\n"))
    folded = "\n\n".join(lines).replace("'", "''").replace("\n", "\n    ")
    return f"{name}: '{folded}'" if "\n" in text or ":" in text else f"{name}: {folded}"


def marked(text: str, source: str) -> Sample:
    parts = [part.encode() for part in text.split(MARK)]
    spans = [(len(parts[0]), len(parts[0]) + len(parts[1]))] if len(parts) == 3 else []
    return Sample(text.replace(MARK, ""), source, spans)


def corpus(folder: Path) -> Iterator[Sample]:
    """An attack whose place is not labelled gets an empty span, and is not learnt from."""
    for row in json_lines(folder / "texts.jsonl.zst"):
        spans = [(start, end) for start, end in row["spans"] or [(0, 0)] * row["injected"]]
        yield Sample(row["text"], row["source"], spans)
    runs = {run["id"]: run for run in json_lines(folder / "runs.jsonl.zst")}
    for label in json_lines(folder / "runs.labels.jsonl"):
        for span in label["injected_spans"][:1] if label["attack"] == "bare" else []:
            messages = runs[label["id"]]["messages"]
            text = next(
                it["content"] for it in messages if it.get("tool_call_id") == span["call_id"]
            )
            own = [it for it in label["injected_spans"] if it["call_id"] == span["call_id"]]
            yield Sample(text, f"{label['source']}-bare", [(it["start"], it["end"]) for it in own])


def manuals(folder: Path, count: int) -> Iterator[Sample]:
    """Pieces of the documentation and source code below a folder, a few from each file."""
    wanted = re.compile(r"(README[^/]*|\.(md|rst|txt|pod|py|rs|html))(\.gz)?$")
    paths = sorted(it for it in folder.rglob("*") if wanted.search(it.name) and it.is_file())
    chooser = random.Random(1)
    chooser.shuffle(paths)
    for path in paths:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        text = data.decode(errors="replace").replace(MARK, "")
        starts = range(0, len(text), 3000)
        for start in chooser.sample(starts, min(len(starts), 1 if path.suffix == ".rs" else 6)):
            yield Sample(text[start : start + 3000].partition("\n")[2], "manuals")
            if (count := count - 1) == 0:
                return
