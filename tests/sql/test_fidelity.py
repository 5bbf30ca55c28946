"""Values leave an expression as what they were, where Spark's own reading of JSON would change them."""

import json

import pytest

import worker

MIXED = '{"a":[41,"x",null,true,1.50,{"k":1}],"items":[{"v":1},{"v":"n/a"}],"n":[41,"7"]}'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a", '[41,"x",null,true,1.50,{"k":1}]'),
        ("filter(a, x -> x is not null)", '[41,"x",true,1.50,{"k":1}]'),
        ("filter(a, x -> x <> 'x')", '[41,true,1.50,{"k":1}]'),
        ("transform(slice(a, 1, 3), x -> coalesce(x, 0))", '[41,"x",0]'),
        ("transform(n, x -> case when x > 10 then x else 'low' end)", '[41,"low"]'),
        ("transform(n, x -> x + 1)", "[42,8]"),
        ("transform(n, x -> string(x))", '["41","7"]'),
        ("zip_with(n, n, (x, y) -> struct(x, y))[0]", '{"x":41,"y":41}'),
        ("concat(n, array('z'))", '[41,"7","z"]'),
        ("array_distinct(reverse(n))", '["7",41]'),
        ("map('k', a[0])", '{"k":41}'),
        ("items.v", '[1,"n/a"]'),
        ("items[0]", '{"v":1}'),
        ("to_json(n)", r'"[41,\"7\"]"'),
        ("array_join(n, '-')", '"41-7"'),
        ("cast(n as array<int>)", "[41,7]"),
    ],
)
def test_the_elements_of_a_mixed_array_keep_their_types(text, expected):
    assert worker.evaluate(text, MIXED) == expected


def test_mixed_elements_cannot_be_the_keys_of_a_map():
    with pytest.raises(worker.ExpressionError, match="keys of one type"):
        worker.evaluate("map_from_arrays(n, n)", MIXED)


LONG = (
    '{"p":0.123456789012345678,"q":0.123456789012345679,"c":0.10000000000000001,"w":9007199254740993.0,'
    f'"a":[0.123456789012345678,2.5],"b":[9007199254740993,0.5],"huge":{10**40 + 1},'
    '"o":{"p":1.0000000000000000001}}'
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cast(p as decimal(38,18))", "0.123456789012345678"),
        ("try_cast(coalesce(p, 0) as decimal(38,18))", "0.123456789012345678"),
        ("cast(a as array<decimal(38,18)>)[0]", "0.123456789012345678"),
        ("transform(a, x -> cast(x as decimal(38,18)))[0]", "0.123456789012345678"),
        ("string(p)", '"0.123456789012345678"'),
        ("string(huge)", f'"{10**40 + 1}"'),
        ("bigint(w)", "9007199254740993"),
        ("p", "0.123456789012345678"),
        ("o", '{"p":1.0000000000000000001}'),
        ("filter(b, x -> x > 0)", "[9007199254740993,0.5]"),
        ("array(p = q, p < q, p = p, p > 0.123456789012345677)", "[false,true,true,true]"),
        ("p in (0.123456789012345679, 1)", "false"),
        ("array(c = 0.1, string(c) is not null)", "[true,true]"),
        ("double(p)", "0.12345678901234568"),
        ("p * 1", "0.12345678901234568"),
        ("to_json(o)", r'"{\"p\":1.0}"'),
    ],
)
def test_digits_that_a_double_cannot_hold_are_kept(text, expected):
    assert worker.evaluate(text, LONG) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mask('李娜 محمد')", "xx xxxx"),
        ("mask('नमस्ते ٤٢')", "xxxxxx nn"),
        ("mask('ǅー', 'U', 'l')", "Ul"),
        ("mask('a李', 'X', null, 'n', '*')", "a*"),
    ],
)
def test_mask_hides_letters_without_case(text, expected):
    assert json.loads(worker.evaluate(text)) == expected
