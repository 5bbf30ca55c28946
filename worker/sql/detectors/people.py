"""Finds people's names with a spaCy model, and mends the mistakes that such models often make."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import regex

from worker.sql.detectors.known import known_spans, without_placeholders
from worker.sql.detectors.shape import Span
from worker.sql.errors import ExpressionError
from worker.sql.plugins import setting

SETTING = "TAILRACE_NAMES_MODEL"
DEFAULT_MODEL = "en_core_web_md"

_LABELS = {"PERSON", "PER", "PRS", "persName"}
_PLACES_AND_TIMES = {"GPE", "LOC", "FAC", "DATE", "TIME"}
# A word whose vector lies near the mean of these is a name too.
_TYPICAL_NAMES = ("Mary", "Anna", "Laura", "Ingrid", "Olga", "David", "Jorge", "Ahmed", "Schmidt", "Garcia")
_NEAR = 0.55
_UNUSED = ["tagger", "morphologizer", "parser", "senter", "attribute_ruler", "lemmatizer"]
# A long text is read in pieces, which bounds the model's memory. They end at a sentence's end if they can.
_PIECE = re.compile(r".{1,2000}\Z|.{1000,2000}(?:\n|\. )|.{1000,2000}\s|.{2000}", re.DOTALL)
_PIECES_AT_ONCE = 64
# The tokenizer takes quadratic time over a long run without a space.
_LONG_RUN = re.compile(r"\S{60,}")
_NO_LETTER = re.compile(r"[\W\d_]|(?<=\w{40})\w")

_TITLE = re.compile(r"(?:Mrs?|Ms|Miss|Dr|Prof)\.?")
_WORD = r"\p{Lu}[\p{L}\p{M}-]{1,30}+"
_NAME = rf"{_WORD}(?:[ ](?:\p{{Lu}}\.?[ ])?{_WORD}){{0,2}}"
_NO_NAME = (
    r"(?!(?:He|She|It|We|You|They|The|There|This|That|Who|(?:Some|Any|Every|No)(?:one|body)"
    r"|All|Team|Sir|Madam|Support|Customer)\b)"
)
# Where the words around a name show it, whatever the model says.
_INTRODUCED = regex.compile(
    rf"""\b(?:{_TITLE.pattern}[ ] | (?:Dear|Hi|Hello|says|said|named)[ ]
        | (?i:(?:my|his|her|maiden|last|first|full|sur)[ ]?name(?:[ ]is|[ ]was|'s|[:?]))[ ]{{1,8}}
        | (?<=^|\n)Name:[ ]{{0,8}} | (?i:regards|sincerely),\s{{1,4}}
      )\K{_NO_NAME}{_NAME}
    | \b(?i:(?:my|his|her)[ ](?:\w{{4,6}}[ ])?name[ ]is[ ])\K(?!not\b)\p{{L}}{{2,30}}+(?=[.,!\n]|$|[ ]and\b)
    | \b{_NO_NAME}{_NAME}(?=[ ](?:lives[ ](?:at|on)|was[ ]born)\b)
    | \b\p{{Lu}}\p{{Ll}}{{2,30}}+[ ]\p{{Lu}}\.[ ]{_NO_NAME}\p{{Lu}}\p{{Ll}}{{2,30}}+""",
    regex.VERBOSE,
)


def model() -> Any:
    """The model that the settings name. Raises ExpressionError if it cannot be used."""
    return _loaded(setting(SETTING) or DEFAULT_MODEL)


@cache
def _loaded(name: str) -> Any:
    import spacy

    try:
        language: Any = spacy.load(name, exclude=_UNUSED)
    except (OSError, ValueError, ImportError, AttributeError, TypeError):
        package = name if name.isidentifier() else DEFAULT_MODEL
        raise ExpressionError(
            "MISSING_MODEL",
            f"'redact_names' cannot load the spaCy model {name}; install it with: python -m spacy download "
            f"{package}, or set {SETTING} to another model's name or folder",
        ) from None
    if not any(_LABELS.intersection(labels) for labels in language.pipe_labels.values()):
        raise ExpressionError("MISSING_MODEL", f"the spaCy model {name} finds no people; change {SETTING}")
    if "tok2vec" in language.pipe_names and not language.get_pipe("tok2vec").listening_components:
        language.remove_pipe("tok2vec")  # Only the components that were left out read it.
    return language


def people(language: Any, texts: Sequence[str]) -> list[list[Span]]:
    """The names in each text, in order. A word of a name is also found wherever else that text has it."""
    readable = [
        _LONG_RUN.sub(lambda run: _NO_LETTER.sub(" ", run[0]), without_placeholders(text)) for text in texts
    ]
    names = [_INTRODUCED.findall(text) for text in readable]
    pieces = [(piece, index) for index, text in enumerate(readable) for piece in _PIECE.findall(text)]
    with language.memory_zone():  # Otherwise the model keeps every word that it has seen.
        for document, index in language.pipe(pieces, as_tuples=True, batch_size=_PIECES_AT_ONCE):
            names[index] += _names_in(document)
    return [known_spans(text, found, exactly=True) for text, found in zip(texts, names, strict=True)]


def _names_in(document: Any) -> Iterator[str]:
    spans = [(entity.start, entity.end) for entity in document.ents if entity.label_ in _LABELS]
    spans += [(token.i, token.i + 1) for token in document if _looks_like_name(token)]
    for first, last in spans:
        start, end = first, last
        while start > max(first - 2, 0) and _continues_name(document[start - 1]):
            start -= 1
        while end < min(last + 2, len(document)) and _continues_name(document[end]):
            end += 1
        yield from (token.text for token in document[start:end] if _is_part_of_name(token))


def _looks_like_name(token: Any) -> bool:
    """Whether a capitalized word is unknown or like a name, and the model takes it for no place or time."""
    is_word = token.is_title and token.is_alpha and len(token) > 2 and not token.is_stop
    if not is_word or token.ent_type_ in _PLACES_AND_TIMES or not token.vocab.vectors_length:
        return False
    return bool(token.is_oov or token.vector @ _typical_name(token.vocab) > _NEAR * token.vector_norm)


@cache
def _typical_name(vocabulary: Any) -> Any:
    """A vector of length 1, or 0 if the model knows none of the names."""
    total: Any = sum(map(vocabulary.get_vector, _TYPICAL_NAMES))
    return total / ((total @ total) ** 0.5 or 1)


def _is_unknown(token: Any) -> bool:
    return bool(token.vocab.vectors_length and token.is_oov)


def _continues_name(token: Any) -> bool:
    return bool(token.is_title and not token.is_stop and (not _starts_sentence(token) or _is_unknown(token)))


def _starts_sentence(token: Any) -> bool:
    return bool(token.i == 0 or token.nbor(-1).text in (".", "!", "?"))


def _is_part_of_name(token: Any) -> bool:
    if _TITLE.fullmatch(token.text) or token.like_num:
        return False
    return bool(token.is_title or not token.is_stop)
