"""What is checked and explained of a pipeline with state, before any record."""

import pytest

from tests.offline import engine, load, mistakes
from worker.authoring.explanation import page
from worker.planning.erasability import ways_to_erase

DEDUPE = "- dedupe: {by: [_kafka.key, id], within: 1m}"
PREVIOUS = "- previous: {by: door, fields: n, into: before, within: 1m}"
RULE = "- delete_record: {field: user, value: ann}"


def aggregate(by="{g: g}", fields="{n: count(*)}", more="late: drop"):
    return f"- aggregate: {{by: {by}, every: 1m, fields: {fields}, {more}}}"


def steps(*lines):
    return "steps:\n" + "\n".join(lines)


def step_ids(text):
    return [layout.id for layout in engine(text).use_new_store().layouts]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (steps(aggregate(more="")), "'late' is missing"),
        (steps(aggregate(more="late: fail")), "add dead_letter"),
        (steps(aggregate(more="late: drop, length: 30s")), "'length' is less than 'every'"),
        (steps(aggregate(more="late: drop, emit: updates, at_least: {count: 2, distinct: u}")), "cannot go"),
        (steps(aggregate(by="g")), "write a mapping"),
        (steps(aggregate(fields="{n: x + 1}")), "put it in an aggregate function"),
        (steps(aggregate(fields="{G: count(*)}")), "two fields named 'g'"),
        (steps(aggregate(), DEDUPE), "results have no key"),
        (steps(aggregate(), "- filter: x > 1"), "has removed it"),
        (steps(aggregate(), "compacted: true"), "add key: {expression"),
        (steps(aggregate(), "key: {expression: _input.id}"), "reads _input"),
        (steps(aggregate(), "outputs: [{topic: '{topic}.sums'}]"), "name one topic"),
        (steps(PREVIOUS.replace("}", ", only_if: n > 1}")), "'only_if' needs 'remember'"),
        (steps(PREVIOUS, "- field_renamer: {from: id, to: user}", RULE), "move this rule above"),
        (steps(DEDUPE.replace("1m", "0s")), "no time at all"),
        (steps(DEDUPE, "  when: id > 1"), "when"),
        (steps(DEDUPE, "state: {topic: out}"), "give the state its own"),
        (steps(DEDUPE, "name: two words"), "add state: {topic: NAME}"),
        (steps(PREVIOUS, "state: {partitioned: true}"), "does not have _kafka.key"),
    ],
)
def test_a_mistake_is_refused_with_advice(text, advice):
    assert advice in "\n".join(mistakes(text))


def test_a_variable_in_by_is_a_value_and_never_sql():
    pipeline = load(
        steps("- dedupe: {by: [\"concat(id, '${SALT}')\"], within: '${SPAN}'}"), {"SALT": "'", "SPAN": "5s"}
    )
    assert (pipeline.steps[0].options.by, pipeline.steps[0].options.within) == (
        ["concat(id, '${SALT}')"],
        5_000,
    )


def test_a_step_keeps_its_state_unless_what_the_entries_mean_has_changed():
    [known] = step_ids(steps(aggregate()))
    more_outputs = "outputs: [{topic: a}, {topic: b}]\ncache: false"
    assert step_ids(steps("- filter: x > 0", aggregate(more="late: drop, idle: never"), more_outputs)) == [
        known
    ]
    for changed in (
        aggregate(by="{g: h}"),
        aggregate(fields="{n: count(x)}"),
        aggregate() + "\ntimezone: CET",
    ):
        assert step_ids(steps(changed)) != [known]
    assert len(set(step_ids(steps(DEDUPE, DEDUPE)))) == 2


@pytest.mark.parametrize(
    ("text", "is_partitioned", "is_secret"),
    [
        (steps(DEDUPE), True, False),
        (steps(DEDUPE, PREVIOUS), False, False),
        (steps(DEDUPE, "input: {topic: [a, b]}"), False, False),
        (
            steps(DEDUPE, "- field_remover: {remove: {names: pin}}", "state: {partitioned: false}"),
            False,
            True,
        ),
        (steps(aggregate(by="{g: pseudonym(_kafka.key)}")), False, True),
        (steps(aggregate(by="{k: _kafka.key}", fields="{m: 'md5(max(x))'}")), True, True),
    ],
)
def test_explain_says_who_holds_the_state_and_whether_it_is_encrypted(text, is_partitioned, is_secret):
    explained = "\n".join(page(engine(text).plan, None))
    assert ("It is partitioned" in explained, "stand by" in explained) == (is_partitioned, not is_partitioned)
    assert ("encrypted under the hash secret" in explained) == is_secret


def test_explain_calls_only_sums_over_enough_subjects_aggregated():
    fields, more = (
        "{mean: 'round(avg(x), 1)', n: count(*), top: max(x)}",
        "late: drop, at_least: {count: 5, distinct: u}",
    )
    lines = {
        line.split()[0]: line
        for line in page(engine(steps(aggregate(fields=fields, more=more))).plan, None)
        if line
    }
    assert [name for name in lines if "aggregated over at least 5" in lines[name]] == ["mean", "n"]
    assert "max(x)" in lines["top"]


@pytest.mark.parametrize(
    ("text", "way"),
    [
        (steps(RULE, aggregate(fields="{users: count(distinct user), x: max(x)}")), "not needed"),
        (steps(RULE, aggregate(by="{g: pseudonym(user)}")), "by its own contents"),
        (steps(RULE.replace("user", "_kafka.key"), aggregate(by="{g: _kafka.key}")), "by its own contents"),
        (steps(RULE, aggregate(fields="{users: collect_set(user)}")), "not at all, since the results"),
        (steps(RULE, aggregate(by="{g: _kafka.key}")), "not at all, since the results"),
        (steps(RULE, PREVIOUS), "not at all, since step 2 (previous)"),
        (steps(RULE, PREVIOUS.replace("door", "user")), "by its own contents"),
        (steps(RULE, PREVIOUS, "- field_remover: {remove: {names: before}}"), "by its own contents"),
    ],
)
def test_check_says_how_an_output_below_state_is_erased(text, way):
    [sentence] = ways_to_erase(load(f"{text}\nkey: {{expression: g}}\ntombstones: deletes"))
    assert sentence.startswith(f"erasing out: {way}")
