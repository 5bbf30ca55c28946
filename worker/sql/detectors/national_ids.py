"""The numbers by which a state knows a person, by their form or by the word before them."""

import re

from worker.sql.detectors.shape import Span

# Each with a part of its shape, which is quicker to look for.
_FORMS = [
    (sign, re.compile(rf"(?<![0-9A-Za-z])(?<![0-9][.-])(?:{pattern})(?![0-9A-Za-z]|[.-][0-9])"))
    for sign, pattern in (
        (b"000-00-0000", r"(?!000)\d{3}-(?!00)\d\d-(?!0000)\d{4}"),  # United States
        (b"000 00 0000", r"(?<!\d )(?!000)\d{3} (?!00)\d\d (?!0000)\d{4}(?! \d)"),
        (b"aa000000a", r"[A-CEGHJ-PR-TW-Z]{2}\d{6}[A-D]"),  # United Kingdom
        (b"aa 00 00 00 a", r"[A-Z]{2} \d\d \d\d \d\d [A-D]"),
        (b"000.000.000-00", r"\d{3}\.\d{3}\.\d{3}-\d\d"),  # Brazil
        (b"aaaaaa00a00a000a", r"[A-Z]{6}\d\d[A-EHLMPRST][0-7]\d[A-Z]\d{3}[A-Z]"),  # Italy
        (b"000.0000.0000.00", r"756\.\d{4}\.\d{4}\.\d\d"),  # Switzerland
    )
]
_SPANISH = re.compile(r"(?<![0-9A-Za-z-])[0-9XYZ][0-9]{7}[A-Z](?![0-9A-Za-z-])")
_SPANISH_PREFIXES = str.maketrans("XYZ", "012")
_SPANISH_CHECKS = "TRWAGMYFPDXBNJZSQVHLCKE"

_LABELS = (
    "ssn|social security|social insurance|national insurance|national id|national_id|passport|tax id|tax_id|"
    "steuer-id|personnummer|aadhaar|pesel|bsn|cpf|dni|itin|nino"
)
_ANY_LABEL = re.compile(_LABELS)
_LABELLED = re.compile(
    rf"(?<![a-z])(?:{_LABELS})(?:[ _]?(?:number|no))?(?: is)?[\"']?[ :=.#]{{1,4}}[\"']?"
    r"(?!\d{4}-\d\d-\d\d\b)([a-z]{0,2}\d(?:[ .-]?\d){5,14}[a-z]?)(?![0-9a-z])",
    re.IGNORECASE,
)


def national_ids(text: str, shape: bytes) -> list[Span]:
    if b"00" not in shape:
        return []
    spans = [found.span() for sign, form in _FORMS if sign in shape for found in form.finditer(text)]
    if b"0000000a" in shape:
        for found in _SPANISH.finditer(text):
            if _SPANISH_CHECKS[int(found[0][:-1].translate(_SPANISH_PREFIXES)) % 23] == found[0][-1]:
                spans.append(found.span())
    if _ANY_LABEL.search(text.lower()):
        spans += [found.span(1) for found in _LABELLED.finditer(text)]
    return spans
