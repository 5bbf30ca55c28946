"""The sparse reader by itself. It runs interpreted too, only slowly. tests/fuzz has it under real plans."""

import json
import random
import tracemalloc

import pytest

from tests.fuzz.messages import Messages
from worker.formats.json import IS_COMPILED, decode_record, encode_value
from worker.formats.json.names import KnownField, SeenNames
from worker.formats.json.scanning import PADDING, Unusual, may_hold_json
from worker.formats.json.sparse import SparseReader
from worker.records.errors import RecordError
from worker.records.projection import JSON_STARTS, Action, Choice, Projection


class ByName(Projection):
    """The same choices at every depth. Other fields are copied."""

    def __init__(self, **actions):
        self.actions = actions
        self.asked = []

    def field(self, name):
        self.asked.append(name)
        action = self.actions.get(name, Action.COPY)
        if action is Action.COPY and Action.DROP in self.actions.values():
            return Choice(action, self.inside)
        return Choice(action, self if action is Action.OPEN else None)

    @property
    def inside(self):
        drops = {name: action for name, action in self.actions.items() if action is Action.DROP}
        return self if drops == self.actions else ByName(**drops)


def test_only_what_is_asked_for_is_built():
    reader = SparseReader(ByName(id=Action.READ, site=Action.OPEN, pin=Action.DROP, old=Action.MOVE))
    record = reader.read_usual(
        b'{"a":1.50,"pin":1,"b":[{"pin":2,"c":3}],"id":-7,"site":[{"id":"x","d":4}],"old":{"e":5},"f":6}'
    )
    assert list(record) == ["a", "id", "site", "old", "f"]
    assert (record["id"], record["site"][0]["id"], bytes(record["old"])) == (-7, "x", b'{"e":5}')
    assert (
        encode_value(record)
        == b'{"a":1.50,"b":[{"c":3}],"id":-7,"site":[{"id":"x","d":4}],"old":{"e":5},"f":6}'
    )


@pytest.mark.parametrize(
    "data",
    [
        '\ufeff {\r\n\t"größe" : [ 1 , { "pin" : 0 , "a/b" : "李😀" } ] ,\n "pin" : 1 , "id" : "é" }\n'.encode(),
        rb'{"gr\u00F6\u00dfe":[1,{"a\/b":"\u674e\ud83d\ude00","\u0070in":0}],"\u0069d":"\u00e9","pi\u006e":1}',
    ],
)
def test_untidy_json_stays_on_the_quick_path_and_leaves_tidy(data):
    record = SparseReader(ByName(id=Action.READ, pin=Action.DROP)).read_usual(data)
    assert encode_value(record).decode() == '{"größe":[1,{"a/b":"李😀"}],"id":"é"}'


def test_a_number_that_is_read_keeps_its_value_and_its_spelling():
    chance, reader = random.Random(1), SparseReader(ByName(x=Action.READ))
    for _ in range(3000):
        whole, decimals = chance.randrange(10 ** chance.randrange(10)), chance.randint(1, 17)
        text = f"{chance.choice(['', '-'])}{whole}.{chance.randrange(10 ** chance.randint(0, decimals)):0{decimals}}"
        number = reader.read_usual(f'{{"x":{text}}}'.encode())["x"]
        assert (encode_value(number).decode(), float(number)) == (text, float(text))


WIDE = ",".join(f'"f{number}":{number}' for number in range(5000))


def test_a_wide_object_stays_on_the_quick_path():
    data = f'{{{WIDE},"inner":{{{WIDE}}}}}'.encode()
    assert encode_value(SparseReader(ByName()).read_usual(data)) == data


@pytest.mark.parametrize("form", ["{}{:02}", "{}{:04}", "{1:03}{0}", "{0}{1:02}{0}"])
def test_numbered_names_stay_on_the_quick_path(form):
    for length in range(27):
        data = encode_value({form.format("n" * length, number): 1 for number in range(1_000)})
        assert encode_value(SparseReader(ByName()).read_usual(data)) == data


@pytest.mark.parametrize(
    "text",
    ['{"a":1,"a":2}', '{"x":{"a":1,"b":{"a":1},"a":2}}', r'{"x":[{"a":1,"\u0061":2}]}', f'{{{WIDE},"f0":1}}'],
    ids=lambda text: text[:30],
)
def test_of_a_repeated_name_only_the_last_value_leaves(text):
    record = SparseReader(ByName()).read(text.encode())
    assert encode_value(record).decode() == json.dumps(json.loads(text), separators=(",", ":"))


def test_a_repeated_name_is_noticed_after_millions_of_objects():
    seen = SeenNames(0)
    for _ in range(2**22 - 3):
        seen.start_object()
    for _ in range(6):
        seen.start_object()
        seen.add(2**61)
        with pytest.raises(Unusual):
            seen.add(2**61)


@pytest.mark.parametrize("length", range(1, 27))
def test_names_that_differ_in_one_place_are_told_apart_even_with_one_hash(length):
    name = b"n" * length
    known = KnownField(name, 0, name.decode())
    others = [name[:at] + b"x" + name[at + 1 :] for at in range(length + 1)] + [name[1:]]
    matching = [
        each for each in [name, *others] if known.is_spelled(b'"%b"' % each + PADDING, 1, len(each) + 1)
    ]
    assert matching == [name]


def test_a_name_is_asked_about_once():
    reader = SparseReader(projection := ByName())
    for data in (b'{"a":1,"b":2}', rb'{"b":1,"\u0061":2}'):
        reader.read(data)
    assert projection.asked == ["a", "b"]


@pytest.mark.skipif(not IS_COMPILED, reason="it takes a minute interpreted")
def test_ever_new_names_take_bounded_memory():
    class Copying(Projection):
        def field(self, name):
            return Choice(Action.COPY)

    reader = SparseReader(Copying())
    tracemalloc.start()
    for number in range(40):
        reader.read_usual(b'{"%d%b":1}' % (number, b"x" * 500_000))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 20_000_000


def without_a(value):
    if isinstance(value, dict):
        return {name: without_a(field) for name, field in value.items() if name != "a"}
    return [*map(without_a, value)] if isinstance(value, list) else value


def test_it_takes_what_the_whole_decoder_takes_and_gives_the_same_bytes():
    reader = SparseReader(
        ByName(a=Action.DROP, b=Action.READ, id=Action.READ, site=Action.OPEN, c=Action.MOVE)
    )
    usual = 0
    for data in Messages(random.Random(1)).batch(5000, originals=200):
        try:
            record = reader.read_usual(data)
        except Unusual:
            continue
        try:
            whole = decode_record(data)
        except RecordError:
            pytest.fail(f"it took {data}")
        # What is read or moved is handed over whole.
        assert without_a(decode_record(encode_value(record))) == without_a(whole), data
        usual += 1
    assert usual > 2000


@pytest.mark.parametrize("start", JSON_STARTS)
def test_text_that_may_hold_json_is_noticed_however_it_is_escaped(start):
    spellings = [json.dumps(start), json.dumps(start, ensure_ascii=False), f'"\\u{ord(start):04X}"']
    assert all(may_hold_json(each.encode() + PADDING, 0) for each in spellings)


@pytest.mark.parametrize("text", [b'"\\/cart"', b'"\\u00c4gypten"', b'"Lyon"'])
def test_other_text_needs_no_second_look(text):
    assert not may_hold_json(text + PADDING, 0)
