from tests.offline import batch, engine, result, sent


def plan_of(text):
    plan = engine(text).plan
    return [[each.text for each in part.operations] for part in (*plan.trunks, *plan.branches)]


COSTLY = "field_adder: {field: x, expression: 1 / n}"


def test_a_condition_moves_ahead_of_what_cannot_affect_it():
    text = f"steps: [{COSTLY}, filter: n > 0]"
    assert plan_of(text) == [[], ["pass only if n > 0", "set x = 1 / n"]]
    assert result(text, {"n": 0}) is None
    assert result(f"{text}\npushdown: false", {"n": 0}) == "DIVIDE_BY_ZERO"


def test_a_condition_stays_behind_what_it_reads():
    assert plan_of(f"steps: [{COSTLY}, filter: x > 0]") == [[], ["set x = 1 / n", "pass only if x > 0"]]


def test_a_condition_never_passes_a_delete():
    text = "compacted: true\nsteps: [delete_record: {field: n, value: 0}, filter: 1 / n > 0]"
    assert sent(engine(text).process(batch([{"n": 0}], ["k"]))) == {"out": [(b"k", None)]}


def test_a_value_that_nothing_needs_is_not_computed():
    assert result(f"steps: [{COSTLY}, field_remover: {{keep: {{names: [n]}}}}]", {"n": 0}) == '{"n":0}'


def test_the_cache_is_a_barrier_for_what_only_one_output_wants():
    text = f"steps: [{COSTLY}]\noutputs: [{{topic: a, when: n > 0}}, {{topic: b}}]"
    assert plan_of(text) == [["set x = 1 / n"], ["when n > 0"], []]
    assert plan_of(f"{text}\ncache: false") == [[], [], ["when n > 0", "set x = 1 / n"], ["set x = 1 / n"]]
