"""Finds the values that leave after a step has given them a name which the policy hides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from worker.config.policy import PipelinePolicy
from worker.operations.formula import Formula
from worker.operations.operation import Operation
from worker.planning.leaks import LeakFinder
from worker.planning.plan import Branch, Trunk
from worker.records.paths import FieldPath


def made_field_problems(branch: Branch, policy: PipelinePolicy) -> Iterator[str]:
    """Such a value counts as a hidden field from that step on, whatever it is called in the end."""
    chain, servers = branch.chain, LeakFinder(branch, is_strict=True).servers
    for position, operation in enumerate(chain):
        effects, above = operation.effects, chain[:position]
        made = [
            (target, word)
            for target in (effects.writes if effects.creates else ())
            if (word := policy.word_on(target.names))
            and _is_readable(target, chain[: position + 1], branch, policy)
        ]
        for formula in effects.formulas:
            for field, word in _hidden_names(formula, above, branch, policy):
                if operation in servers:
                    yield _problem(operation.step, word, f"a request to server {servers[operation]}")
                elif not effects.tables and len(effects.formulas) == 1:
                    made += [(FieldPath(target.parts + field), word) for target in effects.writes]
        onward = replace(branch, trunk=Trunk([]), operations=chain[position + 1 :])
        for target, word in made:
            for leak in LeakFinder(onward, is_strict=True).of(target)[:1]:
                yield _problem(operation.step, word, leak.where)
    for formula in branch.formulas:
        for _, word in _hidden_names(formula, chain, branch, policy):
            yield _problem("an expression of the output", word, "its key, a header, its timestamp or topic")


def _hidden_names(
    formula: Formula, above: Sequence[Operation], branch: Branch, policy: PipelinePolicy
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yields where in its result an expression has an unhidden value with a hidden name, and the word."""
    for name, reference, place in formula.expression.named_values():
        if word := policy.word_on((name,)):
            path = formula.fields.get(reference)
            if path is None or _is_readable(path, above, branch, policy):
                yield place, word


def _is_readable(path: FieldPath, above: Sequence[Operation], branch: Branch, policy: PipelinePolicy) -> bool:
    """Whether a field holds anything unhidden after the first of a branch's operations."""
    so_far = Branch(branch.output, Trunk([]), list(above), None, None, branch.compacted)
    return any(
        leak.lookup is None and leak.place.overlaps(path) and not policy.exempts(leak.field.names)
        for leak in LeakFinder(so_far, is_strict=True, whole=branch).of_named_fields
    )


def _problem(step: str, word: str, where: str) -> str:
    return f"lets out in {where} a value that {step} names, and the policy hides {word!r}"
