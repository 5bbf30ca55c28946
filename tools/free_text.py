"""Scores `redact_names(redact(text))` on labelled sentences: `python -m tools.free_text FILE [presidio]`.

Each line of FILE is `{"text": …, "spans": [[KIND, START, END], …]}`, with the kinds of Presidio's data set.
The rules were tuned on the odd lines, so the even ones are scored apart. `presidio` scores that instead.
"""

import json
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

KINDS = ("PERSON", "STREET_ADDRESS", "PHONE_NUMBER", "US_SSN")
BATCH = 128

# Gives the positions that are hidden in each text.
Redactor = Callable[[list[str]], list[set[int]]]


def tailrace() -> Redactor:
    from worker.sql.detectors import detect
    from worker.sql.detectors.people import model, people

    language = model()

    def hidden(texts: list[str]) -> list[set[int]]:
        redacted, origins = [], []  # For each character of a redacted text, its position before.
        for text in texts:
            characters = list(enumerate(text))
            for start, end, kind in reversed(detect(text)):
                characters[start:end] = [(-1, character) for character in f"<{kind}>"]
            redacted.append("".join(character for _, character in characters))
            origins.append([position for position, _ in characters])
        return [
            set(range(len(text))) - set(origin) | {at for start, end in names for at in origin[start:end]}
            for text, origin, names in zip(texts, origins, people(language, redacted), strict=True)
        ]

    return hidden


def presidio() -> Redactor:
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import SpacyNlpEngine
    from tldextract import tldextract

    tldextract.TLD_EXTRACTOR.suffix_list_urls = ()  # It would download a list.
    engine = SpacyNlpEngine([{"lang_code": "en", "model_name": "en_core_web_md"}])
    analyze = AnalyzerEngine(nlp_engine=engine).analyze
    return lambda texts: [
        {at for found in analyze(text, "en") for at in range(found.start, found.end)} for text in texts
    ]


def score(redactor: Redactor, rows: list[dict]) -> str:
    texts, began = [row["text"] for row in rows], time.process_time()
    hidden = [found for at in range(0, len(texts), BATCH) for found in redactor(texts[at : at + BATCH])]
    seconds, covered, total = time.process_time() - began, Counter(), Counter()
    for row, gone in zip(rows, hidden, strict=True):
        letters = {found.start() for found in re.finditer(r"[^\W_]", row["text"])}
        other = set(letters)
        for kind, start, end in row["spans"]:
            total[kind] += 1
            covered[kind] += letters.intersection(range(start, end)) <= gone
            other -= set(range(start, end))
        total["other"] += len(other)
        covered["other"] += len(other & gone)
    shares = [f"{covered[kind] / (total[kind] or 1):.1%} of {total[kind]:,}" for kind in (*KINDS, "other")]
    return f"{' | '.join(shares)} | {len(rows) / seconds:,.0f}"


def main(file: str, name: str = "tailrace") -> None:
    rows = [json.loads(line) for line in Path(file).read_text().splitlines()]
    redactor = presidio() if name == "presidio" else tailrace()
    redactor(["Jo Smith warms it up at jo@example.com."])
    print(f"| Lines | {' | '.join(KINDS)} | Other text | Sentences a CPU second |\n|---|{'--:|' * 6}")
    print(f"| odd | {score(redactor, rows[::2])} |\n| even | {score(redactor, rows[1::2])} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
