"""Builds a pipeline's plan: turns steps into operations, checks them, and applies pushdown."""

from collections.abc import Iterator, Sequence

from worker.config.mistakes import Mistake, PipelineMistakes
from worker.config.outputs import OTHERWISE, HeaderSelection, Output, OutputExpression
from worker.config.spec import Pipeline
from worker.config.steps import Step
from worker.formats.catalog import FORMATS
from worker.operations.conditional import only_when
from worker.operations.declaration import StepContext
from worker.operations.formula import Formula
from worker.operations.operation import Operation
from worker.operations.rule import Rule
from worker.operations.stateful import StatefulOperation
from worker.planning.exploded_objects import admit_objects
from worker.planning.hashed_texts import spell_for_digests
from worker.planning.miss_checks import miss_checks
from worker.planning.plan import Branch, Plan, Trunk
from worker.planning.plan_checks import (
    blind_rules,
    key_topic_mistakes,
    keys_from_events,
    shapeless_record,
    shared_keys,
    topic_mistakes,
    unmatched_mistakes,
)
from worker.planning.pushdown import hoist_conditions, skip_unneeded_values
from worker.planning.routes import Otherwise, When, route_through
from worker.planning.services import Services
from worker.planning.state import for_results
from worker.planning.state_checks import state_mistakes
from worker.planning.tagged_fields import options_for
from worker.sql.dialect import Dialect
from worker.sql.secrets import fingerprint, scoped, which_secret


def plan(pipeline: Pipeline, services: Services, rules: Sequence[Rule] = ()) -> Plan:
    """Returns the plan, or raises PipelineMistakes. It shares `rules` with another plan of the pipeline."""
    return _Planner(pipeline, services, rules).plan()


class _Planner:
    def __init__(self, pipeline: Pipeline, services: Services, rules: Sequence[Rule]) -> None:
        self._pipeline = pipeline
        self._services = services
        self._rules = {(rule.step, rule.text): rule for rule in rules}
        self._lines: dict[Operation, int] = {}
        self._whens: list[When] = []

    def plan(self) -> Plan:
        outputs = sorted(self._pipeline.outputs, key=lambda output: output.when == OTHERWISE)
        trunks = self._trunks(outputs)
        branches = [self._branch(output, trunk) for output, trunk in zip(outputs, trunks, strict=True)]
        plan = Plan(self._pipeline, list(dict.fromkeys(trunks)), branches)
        mistakes = [mistake for branch in branches for mistake in self._mistakes(branch)]
        if mistakes := mistakes + [
            Mistake(self._lines[operation], text)
            for operation, text in dict.fromkeys((*key_topic_mistakes(plan), *state_mistakes(plan)))
        ]:
            raise PipelineMistakes(self._pipeline.file, mistakes)
        spell_for_digests(plan)
        admit_objects(plan)
        for trunk in plan.trunks:
            self._optimize(trunk, [branch for branch in branches if branch.trunk is trunk])
        plan.miss_checks = dict(miss_checks(plan))
        return plan

    def _trunks(self, outputs: list[Output]) -> list[Trunk]:
        """For each output, the run of the shared steps that it uses."""
        first = Trunk(self._operations(self._pipeline.steps, "step", outputs[0]))
        # Shared digests differ from scope to scope, or partners could join on them.
        is_keyed = any(operation.effects.needs_secret for operation in first.operations)
        # Steps with state run once whatever `cache` says, or each output would store the same.
        shares = self._pipeline.cache or any(isinstance(step, StatefulOperation) for step in first.operations)
        groups = [(output.hash_scope if is_keyed else None) if shares else id(output) for output in outputs]
        trunks = {groups[0]: first}
        for group, output in zip(groups, outputs, strict=True):
            if group not in trunks:
                trunks[group] = Trunk(self._operations(self._pipeline.steps, "step", output))
        return [trunks[group] for group in groups]

    def _branch(self, output: Output, trunk: Trunk) -> Branch:
        dialect = self._dialect(output)
        operations = self._operations(output.steps, f"{output.topic} step", output, trunk.operations)
        label = f"{output.topic} when"
        if output.when == OTHERWISE:
            operations.insert(0, Otherwise(label))
        elif output.when is not None:
            self._whens.append(When(label, output.when, dialect))
            operations.insert(0, self._whens[-1])
        key, timestamp, topic = (
            Formula(rule.expression, dialect, has_input=True) if isinstance(rule, OutputExpression) else None
            for rule in (output.key, output.timestamp, output.destination)
        )
        texts = output.headers.set if isinstance(output.headers, HeaderSelection) else {}
        headers = {name: Formula(text, dialect, has_input=True) for name, text in texts.items()}
        route = route_through(trunk.operations + operations, self._whens)
        compacted = self._is_compacted(output)
        branch = Branch(output, trunk, operations, key, timestamp, compacted, route, headers, topic)
        if branch.aggregate:
            branch.output = for_results(output)
            branch.route = route_through(branch.below_aggregates, self._whens)
        return branch

    def _is_compacted(self, output: Output) -> bool:
        if output.compacted is not None:
            return output.compacted
        return output.topic in self._services.compacted or output.topic in self._services.topics.compacted

    def _mistakes(self, branch: Branch) -> Iterator[Mistake]:
        for operation, problem in blind_rules(branch, self._pipeline.case_sensitive, self._pipeline.input):
            yield Mistake(
                self._lines.get(operation, branch.output.line) if operation else branch.output.line, problem
            )
        yield from (Mistake(branch.output.line, problem) for problem in unmatched_mistakes(branch))
        if (format := FORMATS[self._pipeline.input.format]).has_schema or format.is_plain:
            yield from (Mistake(branch.output.line, problem) for problem in shapeless_record(branch))
        if not self._pipeline.is_for_purge:
            problems = [*shared_keys(branch), *keys_from_events(branch), *topic_mistakes(branch)]
            yield from (Mistake(branch.output.line, problem) for problem in problems)
        yield from self._unnamed_secrets(branch)

    def _unnamed_secrets(self, branch: Branch) -> Iterator[Mistake]:
        current = self._services.hash_secret
        if not (previous := [secret for secret in self._services.known_secrets if secret != current]):
            return
        formulas = [(self._lines.get(operation), operation.effects.formulas) for operation in branch.chain]
        for line, found in (*formulas, (None, branch.formulas)):
            if any(formula.expression.assumes_secret for formula in found):
                yield Mistake(line or branch.output.line, which_secret(current, previous))

    def _optimize(self, trunk: Trunk, branches: list[Branch]) -> None:
        if len(branches) == 1:
            # With nobody to share with there is no cache, and so no barrier.
            branches[0].operations, trunk.operations = branches[0].chain, []
        if self._pipeline.pushdown:
            case_sensitive = self._pipeline.case_sensitive
            for branch in branches:
                hoisted = hoist_conditions(branch.operations)
                branch.operations = skip_unneeded_values(hoisted, [[]], case_sensitive)
            onward = [branch.operations for branch in branches]
            trunk.operations = skip_unneeded_values(
                hoist_conditions(trunk.operations), onward, case_sensitive
            )

    def _operations(
        self, steps: Sequence[Step], prefix: str, output: Output, above: Sequence[Operation] = ()
    ) -> list[Operation]:
        operations: list[Operation] = []
        compacted = any(
            map(self._is_compacted, [output] if steps is output.steps else self._pipeline.outputs)
        )
        for number, step in enumerate(steps, 1):
            label = step.name or f"{prefix} {number} ({step.processor.name})"
            context = StepContext(
                label,
                self._dialect(output),
                self._rules,
                self._services.tables,
                compacted,
                self._services.keys,
                tuple(operation.effects for operation in (*above, *operations)),
                subject=self._pipeline.subject,
            )
            options = options_for(step, self._services.tagged or (), [*above, *operations])
            built = step.processor.build(options, context)
            if step.when is not None:
                built = self._conditional(step, step.when, built, context)
            self._lines |= dict.fromkeys(built, step.line)
            operations += built
            for stateful in (operation for operation in built if isinstance(operation, StatefulOperation)):
                is_keyed = any(operation.effects.needs_secret for operation in (*above, *operations))
                own_output = output.topic if steps is output.steps else ""
                stateful.place = f"{own_output}/{(output.hash_scope or '') if is_keyed else ''}"
        return operations

    def _conditional(
        self, step: Step, when: str, built: list[Operation], context: StepContext
    ) -> list[Operation]:
        if not all(operation.can_be_conditional for operation in built):
            problem = (
                f"{step.processor.name} takes no `when`; put it in the steps of an output with that `when`"
            )
            raise PipelineMistakes(self._pipeline.file, [Mistake(step.line, problem)])
        return only_when(Formula(when, context.dialect, condition=True), built)

    def _dialect(self, output: Output) -> Dialect:
        secret = self._services.hash_secret
        return Dialect(
            self._pipeline.case_sensitive,
            self._pipeline.timezone,
            secret and scoped(secret, output.hash_scope),
            self._pipeline.environment,
            {fingerprint(known): scoped(known, output.hash_scope) for known in self._services.known_secrets},
        )
