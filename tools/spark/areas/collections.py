"""Arrays, lambdas, maps and structs."""

_INTEGERS = [[1, 2, 3], [5], [-4, 10, 0], [7, 3, 9, 3, 0], [None, 3], [2, None, 2, None], []]
_TEXTS = [["a", "b"], ["", "o"], ["b", None, "a"], ["é", "Z", "z", "Z"], ["1", "22"], []]

FIELDS = {
    "a": ("ints", "array<bigint>", _INTEGERS),
    "e": ("ints", "array<bigint>", _INTEGERS),
    "w": ("strs", "array<string>", _TEXTS),
    "z": ("doubles", "array<double>", [[1.5, -2.5], [48, 11.5], [0.0, -0.0, None], [3.0, 3.0, 1e21]]),
    "items": (
        "items",
        "array<struct<sku:string,qty:bigint,price:double>>",
        [
            [{"sku": "A", "qty": 2, "price": 1.5}, {"sku": "B", "qty": 1, "price": 10.25}],
            [{"sku": "x", "qty": 5, "price": 0.1}, None, {"sku": "x", "qty": 5, "price": 0.1}],
        ],
    ),
}


def _same_type(array: str, element: str) -> list[str]:
    """The rules that give an array of the type that they are given."""
    rules = [
        *("array(<e>)", "array(<e>, <e>, <e>)", "array(<e>, NULL)", "array_repeat(<e>, int({small}))"),
        *(
            "array_append(<a>, <e>)",
            "array_prepend(<a>, <e>)",
            "array_remove(<a>, <e>)",
            "array_compact(<a>)",
        ),
        *(
            "array_distinct(<a>)",
            "array_union(<a>, <a>)",
            "array_intersect(<a>, <a>)",
            "array_except(<a>, <a>)",
        ),
        *("slice(<a>, {small}, {small})", "sort_array(<a>)", "sort_array(<a>, false)", "array_sort(<a>)"),
        *("array_sort(<a>, (p, q) -> CASE WHEN p < q THEN 1 WHEN p > q THEN -1 ELSE 0 END)", "reverse(<a>)"),
        *("flatten(array(<a>, <a>))", "concat(<a>, <a>)", "filter(<a>, v -> {bool v=<E>})"),
        *("filter(<a>, (v, k) -> k != {small})", "transform(<a>, v -> {<E> v=<E>})"),
        *(
            "transform({ints}, (v, k) -> {<E> v=int k=small})",
            "zip_with(<a>, <a>, (p, q) -> {<E> p=<E> q=<E>})",
        ),
    ]
    return _filled(rules, array, element)


def _elements(array: str, element: str) -> list[str]:
    rules = [
        *("element_at(<a>, int({small}))", "try_element_at(<a>, int({small}))", "get(<a>, {small})"),
        *("array_min(<a>)", "array_max(<a>)", "aggregate(<a>, <e>, (acc, v) -> coalesce(v, acc))"),
    ]
    return _filled(rules, array, element)


def _tests(array: str, element: str) -> list[str]:
    rules = [
        *("array_contains(<a>, <e>)", "arrays_overlap(<a>, <a>)", "exists(<a>, v -> {bool v=<E>})"),
        *("forall(<a>, v -> v >= <e>)", "(<a> = <a>)", "(array_position(<a>, <e>) > 1)"),
    ]
    return _filled(rules, array, element)


def _filled(rules: list[str], array: str, element: str) -> list[str]:
    return [
        rule.replace("<a>", f"{{{array}}}").replace("<e>", f"{{{element}}}").replace("<E>", element)
        for rule in rules
    ]


RULES = {
    "ints": [
        *_same_type("ints", "int"),
        *("sequence({small}, {small})", "sequence({small}, {small}, {small})", "map_values({map})"),
        "transform({items}, v -> v.qty)",
    ],
    "strs": [*_same_type("strs", "str"), "map_keys({map})", "map_values(str_to_map({pairs}))"],
    "doubles": [*_same_type("doubles", "double"), "array(double('NaN'), {double}, double('NaN'))"],
    "items": ["array_distinct({items})", "sort_array({items})", "filter({items}, v -> v.qty > {small})"],
    "any": [
        "{int}",
        "{str}",
        "{double}",
        "{decimal}",
        "{bool}",
        "{date}",
        "{ts}",
        "{ints}",
        "{struct}",
        "NULL",
    ],
    "anys": [
        *(
            "{ints}",
            "{strs}",
            "{doubles}",
            "array({any})",
            "array({any}, {any})",
            "array_union({anys}, {anys})",
        ),
        *("array_append({anys}, {any})", "array_remove({anys}, {any})", "sort_array({anys})"),
        *("array_distinct({anys})", "sequence(DATE '2023-03-24', date_add('2023-03-26', int({small})))"),
        "sequence(DATE '2020-01-31', DATE '2021-06-01', {months})",
        "sequence(TIMESTAMP '2023-03-24 02:30', TIMESTAMP '2023-03-28', INTERVAL 12 HOURS * {small})",
    ],
    "pairs": ["'a:1,b:2'", "'a:1:2,b,'", "'k=v;x=y'", "''", "'a:1,a:2'"],
    "map": [
        *("map('a', 1, 'o', 2)", "map({str}, {int})", "map('k', {int}, {str}, {small})"),
        *("map_concat({map}, {map})", "map_from_arrays({strs}, {ints})"),
    ],
    "any_map": [
        *(
            "map({int}, {any})",
            "map({double}, {any}, {small}, NULL)",
            "map({date}, {any})",
            "str_to_map({str})",
        ),
        *("str_to_map({pairs}, '[;,]', '[=:]')", "map_concat({any_map}, {any_map})"),
    ],
    "struct": [
        *("struct({int}, {str})", "struct({any} AS one, {any})", "named_struct('p', {any}, 'q', {any})"),
        *("struct({map})", "get({items}, {small})"),
    ],
    "int": [
        *_elements("ints", "int"),
        *("size({anys})", "cardinality({map})", "array_size({strs})", "array_position({anys}, {any})"),
        *(
            "element_at({map}, {str})",
            "try_element_at({map}, 'a')",
            "reduce({ints}, 0L, (acc, v) -> acc + v)",
        ),
        "aggregate({ints}, 1L, (acc, v) -> bigint({int acc=int v=int}), acc -> acc * 10)",
    ],
    "double": [*_elements("doubles", "double"), "aggregate({items}, 0D, (acc, v) -> acc + v.qty * v.price)"],
    "str": [
        *_elements("strs", "str"),
        *(
            "array_join({anys}, {str})",
            "array_join({strs}, '/', {str})",
            "string({anys})",
            "string({any_map})",
        ),
        *("string({struct})", "aggregate({strs}, '', (acc, v) -> concat(acc, v))"),
    ],
    "bool": [
        *_tests("ints", "int"),
        *_tests("strs", "str"),
        *_tests("doubles", "double"),
        *(
            "array_contains({anys}, {any})",
            "map_contains_key({map}, {str})",
            "map_contains_key({any_map}, {any})",
        ),
    ],
}
