"""Finds where a published record still shows a listed value, or a digest of one."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from urllib.parse import unquote

from worker.config.settings import Settings
from worker.encryption.ciphertexts import as_ciphertext
from worker.engine.batch import Batch, Headers
from worker.engine.engine import Engine
from worker.formats.connect_times import raw_times
from worker.planning.json_texts import JsonTexts
from worker.planning.output_delete_rules import delete_rules, spellings
from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath
from worker.records.recoded import Recoded, struct_decimal
from worker.records.types import BINARY
from worker.records.values import Typed, Value
from worker.sql.digest import keyed_digest
from worker.sql.secrets import scoped
from worker.tables.matching import match_key
from worker.tables.topic import unwrapped_key

KEY, HEADERS = ("_kafka", "key"), ("_kafka", "headers")
# A number with fewer digits is part of too many dates and versions to count inside a field's text.
FEWEST_DIGITS_IN_TEXT = 4
_WORD = re.compile(r"[^\W_]+")

Digest = Callable[[str], Value]


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold()) or [text]


class _Forms:
    """Some listed values and their digests, which a text shows if it has their words in a row."""

    def __init__(self, digests: Collection[Digest], subjects: Iterable[str]) -> None:
        self._subjects: dict[str, tuple[str, ...]] = {}
        for subject in subjects:
            forms = {subject, *map(str, raw_times(subject))}
            for spelling in {*forms, *spellings([subject], has_decimals=False)}:
                for digest in digests:
                    with suppress(RecordError):
                        forms.add(match_key(digest(spelling)))
            for form in {" ".join(_words(form)) for form in forms}:
                self._subjects[form] = (*self._subjects.get(form, ()), subject)
        self._lengths = {form.count(" ") + 1 for form in self._subjects}

    def shown_by(self, value: Value, *, is_field: bool) -> set[str]:
        if isinstance(value, Typed) and value.type is BINARY:
            data = bytes(value.value)
            number = int.from_bytes(data, signed=True) if len(data) in (4, 8) else None  # As Java writes one.
            texts = (data.decode(errors="replace"), data.hex(), number)
            return {subject for text in texts for subject in self.shown_by(text, is_field=is_field)}
        if value is None or as_ciphertext(value):
            return set()
        if isinstance(value, Recoded):  # A list may name it by what its format stores.
            typed = Typed(value.type, value.value)
            return self.shown_by(typed, is_field=is_field) | self.shown_by(value.raw, is_field=is_field)
        shown = self._in_words(value, is_field=is_field)
        if isinstance(value, str):
            if "%" in value:
                shown |= self._in_words(unquote(value), is_field=is_field)
            if (parsed := unwrapped_key(value)) != value:  # JSON may spell it with escapes, or as an object.
                shown.update(subject for subject, _ in _search(self, parsed, (), is_field=is_field))
        return shown

    def _in_words(self, value: Value, *, is_field: bool) -> set[str]:
        words = _words(match_key(value))
        forms = [" ".join(words)]
        if isinstance(value, str):
            runs = (" ".join(words[at : at + size]) for size in self._lengths for at in range(len(words)))
            forms += [
                run for run in runs if not (is_field and run.isdigit() and len(run) < FEWEST_DIGITS_IN_TEXT)
            ]
        return {subject for form in forms for subject in self._subjects.get(form, ())}


class ReadableSubjects:
    """Searches one output's records for erased subjects: in their keys, headers and fields."""

    def __init__(self, settings: Settings, engine: Engine, stated_as: set[str]) -> None:
        self._codecs, self._topic = engine.codecs, min(stated_as)
        self._branches = [branch for branch in engine.plan.branches if branch.output.topic in stated_as]
        self._json_texts = JsonTexts.written_by(self._branches, engine.plan.pipeline.case_sensitive)
        self._digests = list(_digests(settings, engine, stated_as))
        self._forms_of = lru_cache(1_000)(partial(_Forms, self._digests))

    @cached_property
    def _all_forms(self) -> _Forms:
        lists = [rule.effects.listed for branch in self._branches for rule in delete_rules(branch)]
        return _Forms(self._digests, {text for listed in lists if listed for text in listed.texts})

    def places(self, batch: Batch, row: int, subjects: Collection[str] = ()) -> dict[str, set[str]]:
        """Returns where the record shows each of the subjects or, if none is given, each listed value."""
        forms = self._forms_of(frozenset(subjects)) if subjects else self._all_forms
        found = defaultdict[str, set[str]](set)
        for path, part in self._parts(batch.keys[row], batch.values[row] or b"", batch.headers[row]):
            for subject, place in _search(forms, part, path, is_field=not path):
                found[subject].add(str(FieldPath(KEY if path == KEY else place)) or "the value")
        return found

    def named_by(self, topic: str) -> set[str]:
        """Returns the listed values that a topic's name shows, if records have given it that name."""
        is_computed = any(branch.topic for branch in self._branches)
        return self._all_forms.shown_by(topic, is_field=True) if is_computed else set()

    def _parts(
        self, key: bytes | None, data: bytes, headers: Headers
    ) -> Iterator[tuple[tuple[str, ...], Value]]:
        if key is not None:
            yield KEY, Typed(BINARY, key)
            for branch in self._branches:
                with suppress(RecordError):
                    if branch.key:
                        yield KEY, self._codecs.read_output(branch.output.topic, key, headers, "key")
                    else:
                        yield KEY, self._codecs.decode_key(key, headers)
        for name, header in headers or ():
            yield HEADERS, {name: Typed(BINARY, header or b"")}
        try:
            yield (), self._json_texts.parse(self._codecs.read_output(self._topic, data, headers))
        except RecordError:
            yield (), Typed(BINARY, data)


def _search(
    forms: _Forms, node: Value, path: tuple[str, ...], *, is_field: bool
) -> Iterator[tuple[str, tuple[str, ...]]]:
    if isinstance(node, dict) and struct_decimal(node) is None:
        for name, inner in node.items():
            named = forms.shown_by(name, is_field=True)
            place = (*path, EVERY_FIELD if named else name)  # A receipt must not show the subject.
            yield from ((subject, place) for subject in named)
            yield from _search(forms, inner, place, is_field=is_field)
    elif isinstance(node, list):
        for element in node:
            yield from _search(forms, element, path, is_field=is_field)
    else:
        yield from ((subject, path) for subject in forms.shown_by(node, is_field=is_field))


def _digests(settings: Settings, engine: Engine, stated_as: set[str]) -> Iterator[Digest]:
    """Yields the usual hash functions, whatever today's steps are, and the steps' own, with their salts."""
    yield from (partial(_plain_digest, name) for name in ("md5", "sha1", "sha256"))
    outputs = [output for output in engine.plan.pipeline.outputs if output.topic in stated_as]
    for secret in filter(None, [settings.secret(required=False), *settings.previous_secrets()]):
        yield from map(keyed_digest, {secret, *(scoped(secret, output.hash_scope) for output in outputs)})
    for plan in (engine.plan, *(previous.plan for previous in engine.previous)):
        for branch in (branch for branch in plan.branches if branch.output.topic in stated_as):
            yield from (step.effects.digest.of for step in branch.chain if step.effects.digest)
            yield from (part.expression.evaluate for part in branch.formulas if part.expression.digest_of)


def _plain_digest(name: str, text: str) -> str:
    return hashlib.new(name, text.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()
