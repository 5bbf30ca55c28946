"""What Spark cannot be asked about: `regexp_groups`, `unpack`, `distance_km`, objects as maps, and guards."""

import json
import random
import subprocess
import sys

import pytest

import worker
from worker.sql.expression import Expression
from worker.sql.java.regex import JavaPattern
from worker.sql.java.regex_first_try import first_try
from worker.sql.java.regex_syntax import Translation

ACCESS = r'^(?<client_ip>\S+) \S+ \[(?<time>.*?)\] "(?P<request>[^"]*)" (\d+|-)(?: (?<agent>.+))?$'


def answer(expression, **record):
    return json.loads(worker.evaluate(expression, json.dumps(record)))


def failure(expression, **record):
    with pytest.raises(worker.ExpressionError) as raised:
        answer(expression, **record)
    return raised.value


@pytest.mark.parametrize(
    ("line", "groups"),
    [
        ('a - [noon] "GET /" 200 curl', ["a", "noon", "GET /", "curl"]),
        ('é - [noon] "" -', ["é", "noon", "", None]),
        ('a - [x] "y] "z" 200', ["a", 'x] "y', "z", None]),
        ("nothing", None),
        (None, None),
    ],
)
def test_the_groups_of_a_log_line(line, groups):
    expected = groups and dict(zip(["client_ip", "time", "request", "agent"], groups, strict=True))
    assert answer(f"regexp_groups(line, r'{ACCESS}')", line=line) == expected


def test_a_pattern_needs_a_named_group():
    with pytest.raises(worker.ExpressionError, match="named group"):
        Expression("regexp_groups(line, '(a)')")


def test_a_pattern_that_can_run_away_is_left_to_the_search_with_a_time_limit():
    assert first_try(Translation("(?<a>(?:a+)+b)").parts) is None
    assert first_try(Translation("(?<a>a*a*a*a*a*a*b)").parts).longest < 10


def test_the_first_try_finds_only_what_the_full_search_finds():
    dice, hits = random.Random(3), 0
    atoms = ["a", "b", " ", ".", "[^ ]", r"\w", "[a&&[^b]]", "(?i:A)", "^", "$", "(?=a)", "(?<!b)", r"\R"]

    def pattern(depth):
        parts = []
        for _ in range(dice.randint(1, 4)):
            atom = dice.choice(atoms)
            if depth and dice.random() < 0.4:
                atom = dice.choice(["({})", "(?:{})", "({}|{})"]).format(
                    pattern(depth - 1), pattern(depth - 1)
                )
            parts.append(atom + dice.choice(["", "", "", "*", "+", "?", "*?", "+?", "{1,2}", "*+"]))
        return "".join(parts)

    for _ in range(600):
        written = pattern(2)
        if quick := first_try(Translation(written).parts):
            full = JavaPattern(written)
            for text in (
                "".join(dice.choices("ab \n", [4, 3, 2, 1], k=dice.randrange(7))) for _ in range(20)
            ):
                if len(text) <= quick.longest and (found := quick.match(text)):
                    hits += 1
                    assert found.regs == tuple(full.find(text).regs), (written, text)
    assert hits > 1000


def test_unpack():
    assert answer("unpack(unhex(data), '<2hx?')", data="ffff0200000199") == [-1, 2, 1]
    assert answer("unpack(unhex(data), '>Qb')", data="ff" * 9) == [2**64 - 1, -1]
    assert answer("unpack(unhex(data), '>h')[0] / 10", data="00ff") == 25.5
    short = failure("unpack(unhex(data), '>hB')", data="00ff")
    assert (short.code, short.message) == (
        "PAYLOAD_TOO_SHORT",
        "'unpack' needs 3 bytes for its layout, and the value has 2",
    )
    with pytest.raises(worker.ExpressionError, match="layout"):
        Expression("unpack(data, '4s')")


def test_distance_km():
    assert answer("distance_km(0, 0, 0, 180)") == pytest.approx(20015.114442)
    assert answer("distance_km(0, 179.5, 0, -179.5)") == pytest.approx(111.195080)
    assert answer("distance_km(a, 1, 2, 3)") is None
    assert "latitudes" in failure("distance_km(a, 0, 0, 0)", a=91).message


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("map_keys(vals)", ["t", "unit", "at"]),
        ("map_values(vals)", [21, "C", {"x": 1}]),
        ("vals[name]", 21),
        ("vals[lower(upper(name))]", 21),
        ("vals[other]", None),
        ("array(size(vals), vals.t)", [3, 21]),
        ("element_at(numbers, 'b') * 2", 5.0),
        ("map_contains_key(vals, 'unit')", True),
        ("map_entries(numbers)[1]", {"key": "b", "value": 2.5}),
        ("map_filter(vals, (k, v) -> k != 'at')", {"t": 21, "unit": "C"}),
        ("transform_keys(vals.at, (k, v) -> upper(k))", {"X": 1}),
        ("map_concat(vals.at, named_struct('y', 'z'))", {"x": 1, "y": "z"}),
        ("transform(array(numbers), o -> map_keys(o))", [["a", "b"]]),
        ("map_keys(empty)", []),
        ("map_keys(absent)", None),
    ],
)
def test_an_object_is_a_map(expression, result):
    vals = {"t": 21, "unit": "C", "at": {"x": 1}}
    assert answer(expression, vals=vals, numbers={"a": 1, "b": 2.5}, name="t", empty={}) == result


def test_objects_with_ever_new_names_share_their_code():
    expression = Expression("vals[name]")
    assert [expression.evaluate({f"k{number}": number}, f"k{number}") for number in range(9)] == [*range(9)]
    assert expression.specialise.cache_info().misses == 1


@pytest.mark.parametrize(
    "xml",
    [
        '<!DOCTYPE a [<!ENTITY e SYSTEM "{file}">]><a><b>&e;</b></a>',
        '<!DOCTYPE a [<!ENTITY e "hidden">]><a><b c="&e;">&e;</b></a>',
        '<!DOCTYPE a SYSTEM "{file}"><a><b>&e;</b></a>',
        "<a><b>hidden</a>",
    ],
)
def test_xml_resolves_no_entity(xml, tmp_path):
    (file := tmp_path / "entities.dtd").write_text('<!ENTITY e "hidden">')
    xml = xml.format(file=file.as_uri())
    assert answer("from_xml(xml, 'b STRING')", xml=xml) == {"b": None}
    error = failure("xpath_string(xml, 'a/b')", xml=xml)
    assert error.code == "INVALID_XML"
    assert "hidden" not in str(error)


def test_a_name_from_the_record_adds_no_markup():
    assert failure("to_xml(fields)", fields={"a><b": 1}).code == "INVALID_XML_NAME"


@pytest.mark.parametrize("name", ["hash", "xxhash64"])
def test_a_quick_hash_hides_nothing(name):
    expression = Expression(f"{name}(email)")
    assert not expression.hides
    assert not expression.treatment["email",].hidden


def test_the_libraries_are_imported_only_when_used():
    code = (
        "import sys, worker; worker.evaluate('1 + 1'); print({'lxml', 'mmh3', 'xxhash'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
