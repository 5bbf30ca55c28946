"""The model of a policy file, and what a policy asks of one pipeline."""

import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from worker.config.document import Section, read_document
from worker.config.mistakes import Mistake, PipelineMistakes
from worker.config.validation import validate
from worker.operations.options import Flag, NamePieces, Options, Paths, Text, Topic, as_list
from worker.records.paths import FieldPath
from worker.records.words import words_of


def _word(text: str) -> str:
    if not words_of(text):
        raise ValueError(f"{text!r} has no letters, so no name can have it as a word; remove it")
    return text


def _all_or_fields(stated: Any) -> str:
    return "word" if isinstance(stated, bool) else "list"


class Hide(Options):
    words: Annotated[NamePieces, AfterValidator(lambda words: [*map(_word, words)])] = Field(
        [], description="whole words of a field's name, at any depth"
    )
    tags: Annotated[list[Text], Field(min_length=1), BeforeValidator(as_list)] = Field(
        [], description="the tags that a schema gives a field"
    )

    @model_validator(mode="after")
    def _lists_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("no field is listed; add words or tags")
        return self


class Erase(Options):
    topic: Topic = Field(description="the topic whose keys are the subjects to erase")


class Exemption(Options):
    """What one pipeline need not do."""

    hide: Annotated[
        Annotated[bool, Tag("word")] | Annotated[Paths, Tag("list")], Discriminator(_all_or_fields)
    ] = Field(False, description="the fields that may leave as they are, or `true` for all")
    erase: Flag = Field(False, description="true if it needs no delete_record")
    allow_list: Flag = Field(False, description="true if it needs no `keep`")
    own_hash_scope: Flag = Field(False, description="true if it may share a hash scope")


@dataclass(frozen=True)
class PipelinePolicy:
    """What a policy asks of one pipeline, after its exemptions. By default that is nothing."""

    words: tuple[str, ...] = ()
    tags: frozenset[str] = frozenset()  # In upper case.
    exempt_fields: tuple[FieldPath, ...] = ()
    erasure_topic: str | None = None
    allow_list: bool = False
    own_hash_scope: bool = False

    @cached_property
    def _joined_words(self) -> tuple[tuple[str, str], ...]:
        return tuple(("".join(words_of(word)), word) for word in self.words)

    def word_in(self, name: str) -> str | None:
        """The hidden word that a name has, also in the plural or in pieces, as `e_mails` has `email`."""
        return _word_in(name, self._joined_words)

    def word_on(self, names: tuple[str, ...]) -> str | None:
        """The hidden word of a field or of any object around it, unless the field is exempt."""
        word = next(filter(None, map(self.word_in, names)), None)
        return None if word and self.exempts(names) else word

    def exempts(self, names: tuple[str, ...]) -> bool:
        """An exempt path may start at any depth, so that it also holds inside an envelope."""
        return any(
            FieldPath(names[start:]).lies_in(field)
            for field in self.exempt_fields
            for start in range(len(names))
        )


@lru_cache(20_000)
def _word_in(name: str, hidden: tuple[tuple[str, str], ...]) -> str | None:
    words = words_of(name)
    for joined, word in hidden:
        for start in range(len(words)):
            run = ""
            for piece in words[start : start + len(joined) + 1]:
                if (run := run + piece) in (joined, f"{joined}s", f"{joined}es"):
                    return word
    return None


class Policy(Options):
    """What every pipeline must do."""

    hide: Hide = Field(Hide.model_construct(), description="the fields that never leave as they are")
    erase: Erase = Field(Erase.model_construct(topic=None), description="the list that every output obeys")
    allow_list: Flag = Field(False, description="whether every output must lie below a `keep`")
    own_hash_scope: Flag = Field(False, description="whether two pipelines may not share a hash scope")
    exemptions: dict[str, Exemption] = Field({}, alias="except", description="by the name of a pipeline")

    def for_pipeline(self, name: str) -> PipelinePolicy:
        exemption = self.exemptions.get(name) or Exemption.model_construct()
        hide = Hide.model_construct() if exemption.hide is True else self.hide
        return PipelinePolicy(
            tuple(hide.words),
            frozenset(tag.upper() for tag in hide.tags),
            tuple(exemption.hide) if isinstance(exemption.hide, list) else (),
            None if exemption.erase else self.erase.topic,
            self.allow_list and not exemption.allow_list,
            self.own_hash_scope and not exemption.own_hash_scope,
        )


def load_policy(file: Path | None) -> Policy | None:
    """Raises PipelineMistakes with all that is wrong in the file."""
    if file is None:
        return None
    document, mistakes = read_document(file, os.environ)
    if not (isinstance(document, Section) and document):
        problem = "this is no policy; write hide, erase, allow_list or own_hash_scope as `key: value` pairs"
        raise PipelineMistakes(file, [Mistake(1, problem)])
    policy, invalid = validate(Policy, document, file.parent)
    if mistakes or invalid:
        raise PipelineMistakes(file, mistakes + invalid)
    return policy
