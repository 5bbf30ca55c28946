"""`explain --diff`: what a change lets out."""

import json

import pytest

from tests.engine.canaries import Maker, Stream, canaries_in
from tests.offline import accepted, batch, engine
from worker.authoring.comparison import more_exposed


def steps(*each):
    return f"steps: [{', '.join(each)}]\n"


def remove(what, side="remove"):
    return f"field_remover: {{{side}: {{{what}}}}}"


def keep(what):
    return remove(what, "keep")


def replace(expression, field="a"):
    return f'field_replacer: {{field: {field}, expression: "{expression}"}}'


def changes(old, new):
    return [line.removeprefix("out: ") for line in more_exposed(engine(new).plan, engine(old).plan, None)]


# The second lets out more than the first, and the first no more than the second.
WIDER = [
    (steps(remove("names: [a, b]")), steps(remove("names: [a]")), "b leaves now, as it is"),
    (steps(keep("names: [a]")), steps(keep("names: [a, b.c]")), "b.c leaves now, as it is"),
    (steps(keep("names: [u.a]")), steps(keep("names: [u]")), "u.(any other) leaves now, as it is"),
    (steps(remove("names: [u.*.pin]")), steps(remove("names: [u.root.pin]")), "u.(any other).pin leaves now, as it is"),
    (steps(remove("names: [l.x]")), steps(remove("names: ['l[0].x']")), "l[1].x leaves now, as it is"),
    (steps(remove("contains: [mail]")), steps(remove("suffixes: [mail]")), "a field that matches contains mail leaves now, as it is"),
    (steps(remove("prefixes: [d]")), steps(remove("prefixes: [d_]")), "a field that matches prefix d leaves now, as it is"),
    (steps(remove("contains: [mail]")), "steps: [field_remover: {remove: {contains: [mail]}, nested: false}]", "a field that matches contains mail leaves now, as it is"),
    (steps(remove("regexes: ['x[0-9]+']")), "", "a field that matches regex x[0-9]+ may leave now"),
    (steps(keep("names: [a]"), remove("prefixes: [x]")), steps(keep("names: [a, b]"), remove("prefixes: [x]")), "b leaves now, as it is"),
    (steps("field_renamer: {u: w}", remove("names: [w.pin]")), steps("field_renamer: {u: w}"), "u.pin leaves now, as it is, in w.pin"),
    (steps(remove("names: [a]")), steps("field_adder: {field: b, expression: a}", remove("names: [a]")), "a leaves now, as it is, in b"),
    (steps(remove("names: [a]")), steps(replace("pseudonym(a)")), "a leaves now, hashed with the secret"),
    (steps(replace("pseudonym(a)")), "", "a leaves less hidden: as it is, and before hashed with the secret"),
    (steps(replace("pseudonym(a)")), steps(replace("md5(a)")), "a leaves less hidden: hashed without the secret, and before hashed with the secret"),
    (steps(replace("bucket(a, 10)")), steps(replace("bucket(a, 5)")), "a leaves less hidden: put into buckets of 5, and before put into buckets of 10"),
    (steps(replace("round(a, 1)")), steps(replace("round(a, 4)")), "a may leave less hidden: through round(a, 4), and before through round(a, 1)"),
    ("key: {expression: pseudonym(_kafka.key)}", "key: keep", "the key leaves less hidden: as it is, and before hashed with the secret"),
    (steps("unwrap: debezium", remove("names: [ssn]")), steps("unwrap: debezium"), "after.ssn leaves now, as it is, in ssn"),
    (steps("explode: {field: l, into: e}", remove("names: [e.pin]")), steps("explode: {field: l, into: e}"), "l.pin leaves now, as it is, in e.pin"),
    (steps("parse_json: {field: b}", remove("names: [b.pin]")), steps("parse_json: {field: b}"), "b.pin leaves now, as it is"),
    (steps("explode: {field: l}", remove("prefixes: [x]")), steps("explode: {field: l}"), "a field that matches prefix x leaves now, as it is"),
    (steps(replace("pseudonym(a)")) + "key: drop\nheaders: drop", steps(replace("pseudonym(a)")) + "key: drop\nheaders: {set: {k: _kafka.key}}", "the key leaves now, as it is, in _kafka.headers.k"),
    ("timestamp: now", "", "the timestamp leaves now, as it is"),
    ("headers: drop", "headers: keep", "the headers leave now"),
    ("headers: {keep: [a]}", "headers: {keep: [a, b]}", "header b leaves now"),
    ("headers: {remove: [a, b]}", "headers: {remove: [a]}", "header b leaves now"),
    (steps("filter: adult and consent"), steps("filter: adult"), "records may leave now that this held back: consent"),
    (steps("delete_record: {field: id, value: [1, 2]}"), steps("delete_record: {field: id, value: [1]}"), "records may leave now that this held back: delete by the old list of id"),
    ("dead_letter: {topic: d}", "dead_letter: {topic: d, include_record: true}", "d: a failed record now goes there whole"),
    ("", "input: {topic: [in, more]}", "the records of more are read now"),
    (steps("lookup: {topic: t, match: k, into: r, fields: [a]}"), steps("lookup: {topic: t, match: k, into: r, fields: [a, b]}"), "b of t leaves now, as it is, in r"),
]  # fmt: skip


@pytest.mark.parametrize(("narrow", "wide", "line"), WIDER)
def test_a_change_that_lets_out_more_is_listed_and_its_reverse_is_not(narrow, wide, line):
    assert changes(narrow, wide) == [line]
    assert changes(wide, narrow) == changes(wide, wide) == changes(narrow, narrow) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", steps("field_renamer: {a: b}")),
        ("", steps("field_adder: {field: b, expression: a * 2}")),
        (steps(remove("names: [a, b]")), steps(remove("names: [b]"), remove("names: [A]"))),
        (steps(replace("substr(a,1,2)"), "filter: n>1"), steps("filter: n > 1", replace("SUBSTR(a, 1, 2)"))),
        (steps(replace("ip_prefix(a)")), steps(replace("ip_prefix(a, 16, 32)"))),
        (steps(replace("bucket(_value, 0.1)")), steps(replace("bucket(a, 0.5)"))),
        (steps(replace("pseudonym(a)")), steps("field_mapper: {fields: [a], into: b, hash: keyed}")),
    ],
)
def test_another_way_to_write_the_same_is_no_change(old, new):
    assert changes(old, new) == []


def test_a_computation_that_cannot_be_ranked_is_listed():
    assert "may leave less hidden" in changes(steps(replace("right(a, 4)")), steps(replace("right(a, 8)")))[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("round(a, 1)", "bucket(a, 0.000001)"),
        ("bucket(a, 1)", "geohash(a, b, 12)"),
        ("year(a)", "shift_date(a, b, 1)"),
        ("bucket(a, 10)", "bucket(a * 1000, 10)"),
        ("shift_date(a, b, 30)", "shift_date(a, 'all', 30)"),
        ("ip_prefix(a, 24, 32)", "ip_prefix(a, 16, 64)"),
    ],
)
def test_another_way_to_hide_a_part_of_a_value_is_listed(old, new):
    [line] = changes(steps(replace(old)), steps(replace(new)))
    assert line.startswith("a ") and "less hidden" in line


def test_a_shared_scope_lets_partners_join():
    two = (
        steps(replace("pseudonym(a)"))
        + "timestamp: now\noutputs: [{topic: x, hash_scope: x}, {topic: y, hash_scope: %s}]"
    )
    assert changes(two % "y", two % "x") == ["y: its pseudonyms can now be joined with those of x"]
    assert changes(two % "x", two % "y") == []


def test_a_new_output_lists_all_that_it_gets():
    new = "outputs: [{topic: out}, {topic: x, key: drop, steps: [field_remover: {keep: {names: [a]}}]}]"
    assert changes("", new)[:2] == ["x: this output is new", "x: a leaves now, as it is"]


def two_versions(maker):
    """The second lacks a step of the first, or has another in its place."""
    old = accepted(lambda: maker.pipeline("json"))

    def changed():
        steps, at = old["steps"], maker.pick(*range(len(old["steps"]) + 1))
        return old | {"steps": steps[:at] + maker.pick([], [maker.step()]) + steps[at + 1 :]}

    return old, accepted(changed)


def test_on_random_changes_it_lists_each_that_lets_a_new_value_out():
    caught = harmless = 0
    for seed in range(150):
        maker, stream = Maker(seed), Stream("json")
        old, new = two_versions(maker)
        messages = batch([stream.write(maker.record(row)) for row in range(8)])
        before, after = (engine(each, **stream.services) for each in (old, new))
        outcomes = before.process(messages), after.process(messages)
        if any(each.failures for each in outcomes):
            continue
        was, now = (
            {
                (sent.topic, canary)
                for sent in outcome.emitted
                for value in filter(None, sent.values)
                for found in canaries_in(json.loads(value)).values()
                for canary in found
            }
            for outcome in outcomes
        )
        listed = more_exposed(after.plan, before.plan, None)
        assert listed or now <= was, (seed, old, new["steps"], now - was)
        caught, harmless = caught + bool(now - was), harmless + (not listed)
    assert caught > 5
    assert harmless > 20
