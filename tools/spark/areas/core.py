"""Operators, casts, conditionals and math."""


def _each(template: str, choices: str) -> list[str]:
    """The template with each of the words in place of its `?`."""
    return [template.replace("?", choice) for choice in choices.split()]


_INTEGERS = [0, 1, -1, 3, 7, 15, -42, 100, 255, 1999, 2147483647, -2147483649, 9007199254740993]
_EXTREMES = [2**63 - 1, -(2**63), -(2**63) + 1, 2**62, -(2**31), 2**31, 127, -128, 32767, 10**18]
_DOUBLES = [0.0, 1.5, -2.5, 2.675, 3.0, 4.3167, -7.75, 1013.25, 0.0001, -1e-09, 1e7, 1e21]
_ODD_DOUBLES = [-0.0, 0.5, 1.005, 0.1, 1e308, -1e308, 5e-324, 2.0**63, -(2.0**63), 2e23, 1234567.125, 709.9]
_NUMERALS = [
    *("12", " 42 ", "-7", "+3", "007", "0", "1.5", "-0.25", ".5", "5.", "1e3", "1E-2", "2147483648", "\t8\n"),
    *(
        "",
        "abc",
        "NaN",
        "-inf",
        "Infinity",
        "1,000",
        "1_0",
        "0x1F",
        "2d",
        "٣",
        "99999999999999999999",
        "1.005",
    ),
]
_FLAGS = ["true", "FALSE", " yes ", "n", "1", "0", "t", "on", ""]
_INTEGER_TYPES = "tinyint smallint int bigint"
_DECIMAL_TYPES = (
    "decimal decimal(5,2) decimal(12,3) decimal(20,0) decimal(38,10) decimal(38,0) decimal(38,37)"
)

FIELDS = {
    "i": ("int", "bigint", _INTEGERS),
    "j": ("int", "bigint", _INTEGERS),
    "k": ("whole", "bigint", _EXTREMES + _INTEGERS),
    "n": ("small", "bigint", [-2, -1, 0, 1, 2, 3, 4, 5]),
    "m": ("small", "bigint", [-1, 0, 1, 2, 4, 12]),
    "x": ("double", "double", _DOUBLES),
    "y": ("double", "double", _DOUBLES),
    "odd": ("number", "double", _ODD_DOUBLES),
    "b": ("bool", "boolean", [True, False]),
    "c": ("bool", "boolean", [True, False]),
    "num": ("numeral", "string", _NUMERALS),
    "flag": ("truth", "string", _FLAGS),
}

# The other areas use small, int, double, decimal, bool and str. The rest are wilder, and stay here.
RULES = {
    "small": ["0", "1", "2", "3", "-1"],
    "int": [
        *("0", "1", "10", "-3", "({int} + {int})", "({int} * {small})", "({int} % {int})", "int({small})"),
        *("({int} div {int})", "abs({int})", "floor({double})", "coalesce({int}, {int})"),
    ],
    "double": [
        "0.5D",
        "({double} + {int})",
        "({double} * {double})",
        "({int} / {int})",
        "round({double}, 2)",
    ],
    "decimal": ["1.5", "0.25", "-12.345", "({int} * 1.1)", "({decimal} + {decimal})", "({decimal} / 3)"],
    "bool": ["true", "false", "({int} > {int})", "({str} = {str})", "({double} < {double})", "(NOT {bool})"],
    "str": ["string({int})", "string({double})", "if({bool}, {str}, {str})", "coalesce({str}, {str})"],
    "scale": ["0", "1", "2", "5", "-1", "-2", "-10", "20"],
    "whole": [
        *("2", "-7", "100Y", "-128Y", "300S", "2147483647", "-2147483648", "5L", "{int}", "{small}", "{int}"),
        *_each("({whole} ? {whole})", "+ - * % div & | ^ << >> >>>"),
        *_each("cast({operand} AS ?)", _INTEGER_TYPES),
        *_each("try_cast({scalar} AS ?)", _INTEGER_TYPES),
        *_each("?({operand})", "ceil floor factorial"),
        *("(~{whole})", "bit_count({whole})", "bit_get({whole}, {small})", "({operand} div {operand})"),
        *("width_bucket({operand}, {number}, {number}, {small})", "shiftleft({operand}, {operand})"),
    ],
    "exact": [
        *("0.1", "100.00", "-0.005", "99999999999999999999", "0.00000001", "1e2BD", "{decimal}"),
        *_each("cast({operand} AS ?)", _DECIMAL_TYPES),
        *_each("try_cast({scalar} AS ?)", _DECIMAL_TYPES),
        *_each("({exact} ? {exact})", "+ - * / %"),
        *_each("({exact} ? {whole})", "+ - * / %"),
        *_each("?({operand}, {scale})", "ceil floor"),
    ],
    "number": [
        *(
            "1.5F",
            "0.1F",
            "1e2",
            "double('NaN')",
            "double('-inf')",
            "{whole}",
            "{exact}",
            "{double}",
            "{int}",
        ),
        *_each("({operand} ? {operand})", "+ - * / %"),
        *_each("?({operand}, {operand})", "mod pmod try_add try_subtract try_multiply try_divide try_mod"),
        *_each("?({operand}, {number})", "greatest least nanvl nullif coalesce"),
        *_each("?({operand}, {scale})", "round bround"),
        *_each("?({operand})", "abs negative positive round bround rint sign sqrt zeroifnull nullifzero"),
        *_each("?({scalar})", "float double"),
        *("(- {operand})", "if({test}, {number}, {number})", "CASE {whole} WHEN {number} THEN {number} END"),
    ],
    "inexact": [
        *_each("?({operand})", "sin cos tan asin acos atan sinh cosh tanh exp expm1 cbrt degrees radians"),
        *_each("?({operand})", "ln log log10 log2 log1p"),
        *_each("?({operand}, {operand})", "pow log atan2 hypot"),
    ],
    "operand": ["{number}", "{whole}", "{exact}", "{double}", "{int}", "{small}", "{numeral}"],
    "scalar": ["{operand}", "{operand}", "{operand}", "{bool}", "{str}", "{truth}", "{date}", "{ts}"],
    "wildcard": ["'%'", "''", "'a%'", "'%a%b%'", "'_%_'", r"'%\\%'", r"'a\\b'", "'%.%'", "'%É%'", "{str}"],
    "test": [
        *("false", "{bool}", "boolean({scalar})", "try_cast({truth} AS boolean)", "isnan({operand})"),
        *_each("({operand} ? {operand})", "= <> < <= > >= <=>"),
        *_each("({scalar} ? {scalar})", "= < <=>"),
        *_each("({test} ? {test})", "AND OR = <"),
        *_each("({test} IS NOT ?)", "TRUE FALSE UNKNOWN NULL"),
        *_each("({str} ? {wildcard})", "LIKE ILIKE"),
        *("({operand} IN ({number}, {operand}))", "({scalar} NOT IN (1, 2.5, NULL))", "({scalar} IS NULL)"),
        *(
            "({operand} BETWEEN {number} AND {number})",
            "({scalar} IS DISTINCT FROM {scalar})",
            "({ints} < {ints})",
        ),
        *("({str} NOT LIKE ALL ('%a%', '_'))", "(({int}, {str}) >= ({int}, {str}))"),
    ],
    "anything": [
        *_each("?({scalar})", "string hex bin binary"),
        *(
            "string({ints})",
            "string(struct({scalar}, {strs}))",
            "cast({strs} AS array<int>)",
            "{ints}[{small}]",
        ),
        *(
            "try_cast({strs} AS array<double>)",
            "conv({scalar}, 10, 16)",
            "conv({scalar}, 16, -10)",
            "unhex({scalar})",
        ),
        *("conv({whole}, 36, {small})", "coalesce({scalar}, {scalar})", "nvl2({scalar}, {scalar}, {scalar})"),
        *("greatest({scalar}, {scalar})", "nullif({scalar}, {scalar})", "assert_true({test})"),
        "CASE WHEN {test} THEN {scalar} WHEN {test} THEN {scalar} ELSE {scalar} END",
    ],
}
