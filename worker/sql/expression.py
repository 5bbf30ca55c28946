"""A Spark SQL expression: checked once, then compiled to Python for each combination of types it meets."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

from worker.records.conversion import held_type
from worker.records.types import DataType
from worker.records.values import MapValue, Value
from worker.sql import catalog
from worker.sql.analysis import Analysis
from worker.sql.calendar.zones import zone_named
from worker.sql.dialect import Dialect
from worker.sql.dispatch import Dispatcher
from worker.sql.emit import CompiledExpression, Emitter, Form, check_condition
from worker.sql.flow import NAMED, Flow, compared_texts, hashed_reference, read_as_maps, treatments
from worker.sql.given_names import computes_names, own_names
from worker.sql.limits import MAX_SPECIALISATIONS, within_stack
from worker.sql.syntax.parser import parse
from worker.sql.syntax.tree import Apply, Node, depth_of
from worker.sql.treatment import COMPUTED
from worker.sql.variables import Variables

__all__ = ["CompiledExpression", "Dialect", "Expression"]

_DEFAULT_DIALECT = Dialect()


class Expression:
    """Creating one raises ExpressionError for every mistake that does not depend on the fields' types."""

    text: str
    # Each chain of names that it reads, as spelled. `legs[0].gps` reads ("legs",).
    references: tuple[tuple[str, ...], ...]
    functions: frozenset[str]
    compared_literals: frozenset[str]  # The texts that it tests anything for being equal to.
    deterministic: bool
    # Whether it calls a function that takes a batch, and whether a rehearsal would make the same calls.
    batches: bool
    rehearsable: bool
    # Whether any of its calls hides a value, and whether any needs the hash secret.
    hides: bool
    needs_secret: bool
    # Whether it reverses a token without saying which secret made it.
    assumes_secret: bool
    # Whether to evaluate it within the record's `Budget`. Outside one, each evaluation has its own.
    spends: bool
    # For each reference, the least hidden of the ways in which it reaches the result.
    treatment: Flow
    # The one reference, if all of the expression is a hash of it and of constants.
    digest_of: tuple[str, ...] | None
    # Takes one record value for each reference.
    evaluate: Callable[..., Value]
    # With one reference, what `evaluate` calls for a value of each class.
    function_for_class: Mapping[type, Callable[[Value], Value]] = {}
    specialise: Callable[[tuple[DataType, ...]], CompiledExpression]

    def __init__(self, text: str, dialect: Dialect = _DEFAULT_DIALECT, *, condition: bool = False) -> None:
        zone_named(dialect.timezone)
        variables = Variables(dialect.variables)
        with within_stack(), variables.concealed():
            tree = self._parse(text, dialect, variables)
            analysis = Analysis(tree, dialect)
            self.treatment = treatments(tree, dialect.case_sensitive)
        if condition and analysis.type:
            check_condition(analysis.type)
        self.text = text
        self.references = tuple(analysis.references)
        self.functions = frozenset(analysis.functions)
        self.compared_literals = frozenset(analysis.compared_literals)
        self.deterministic = analysis.deterministic
        self.batches, self.rehearsable = analysis.batches, analysis.rehearsable
        self.hides, self.needs_secret = analysis.hides, analysis.needs_secret
        self.assumes_secret = analysis.assumes_secret
        self.spends = analysis.spends
        self.digest_of = hashed_reference(tree)
        self._tree, self._dialect = tree, dialect
        emitter = Emitter(
            text,
            tree,
            self.references,
            dialect,
            condition,
            variables,
            self.spends,
            self.treatment,
        )
        self.specialise = specialise = lru_cache(MAX_SPECIALISATIONS)(emitter.for_types)

        @lru_cache(MAX_SPECIALISATIONS)
        def result_type(types: tuple[DataType, ...], nulls: tuple[bool, ...]) -> tuple[DataType, bool]:
            """The result's type and whether it can be null, given the same of the references."""
            forms = [replace(Form.of(kind), nullable=null) for kind, null in zip(types, nulls, strict=True)]
            result = emitter.emit(forms)
            return result.type, result.nullable

        self.result_type = result_type

        def typed_in_full(*values: Value) -> Value:
            return specialise(tuple(map(held_type, values))).function(*values)

        maps = read_as_maps(tree)

        def typed_as_maps(*values: Value) -> Value:
            """Otherwise each new set of names would be a new type, with code of its own."""
            pairs = zip(self.references, values, strict=True)
            return typed_in_full(
                *[
                    MapValue(value) if names in maps and type(value) is dict else value
                    for names, value in pairs
                ]
            )

        if self.references:
            in_full = typed_as_maps if maps else typed_in_full
            self._dispatcher = Dispatcher(emitter, list(analysis.references.values()), in_full)
            self.evaluate, self.function_for_class = self._dispatcher.evaluate, self._dispatcher.functions
        else:
            self.evaluate = specialise(()).function

    @cached_property
    def strict_treatment(self) -> Flow:
        """As `treatment`, in the way that a policy counts."""
        return treatments(self._tree, self._dialect.case_sensitive, is_strict=True)

    def named_values(self) -> Iterator[tuple[str, tuple[str, ...], tuple[str, ...]]]:
        """Yields each name that it gives to a value, or picks one by, which then reaches the result unhidden.

        With it come the value's reference, and its field in the result, which is empty if that is unknown.
        """
        flow = treatments(self._tree, self._dialect.case_sensitive, is_strict=True, follows_names=True)
        for names, treatment in flow.items():
            if names[0] == NAMED and treatment <= COMPUTED:
                yield names[1], names[2:], names[1:2] if names[1] in own_names(self._tree) else ()

    @cached_property
    def computes_names(self) -> bool:
        """Whether only a record shows the names of some fields in its result."""
        return computes_names(self._tree)

    @cached_property
    def reveals(self) -> bool:
        """Whether any of its calls undoes a treatment, as `detokenize` does."""
        return any(catalog.find(name).reveals for name in self.functions)

    def compared_texts(self) -> dict[tuple[str, ...], list[str]]:
        """The literals that each reference is tested for being equal to."""
        return compared_texts(self._tree)

    def conjuncts(self) -> list["Expression"]:
        """The parts that AND joins at its top, or itself alone. It is true where all of them are."""
        texts = list(_conjunct_texts(self._tree, self.text, (0, len(self.text))))
        return [_Conjunct(text, self._dialect, condition=True) for text in texts] if texts[1:] else [self]

    def _parse(self, text: str, dialect: Dialect, variables: Variables) -> Node:
        return parse(text, dialect.timezone, variables)


class _Conjunct(Expression):
    """An operand of AND, which reads text such as 'true' as a boolean."""

    def _parse(self, text: str, dialect: Dialect, variables: Variables) -> Node:
        tree = super()._parse(text, dialect, variables)
        return Apply(tree.position, "and", catalog.find("and"), (tree,), depth_of(tree) + 1)


def _conjunct_texts(node: Node, text: str, span: tuple[int, int]) -> Iterator[str]:
    if isinstance(node, Apply) and node.spans:
        for operand, inner in zip(node.arguments, node.spans, strict=True):
            yield from _conjunct_texts(operand, text, inner)
    else:
        yield text[slice(*span)].strip()
