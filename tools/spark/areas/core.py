"""Operators, casts, conditionals and math."""

_INTEGERS = [0, 1, -1, 3, 7, 15, -42, 100, 255, 1999, 2147483647, -2147483649, 9007199254740993]
_DOUBLES = [0.0, 1.5, -2.5, 2.675, 3.0, 4.3167, -7.75, 1013.25, 0.0001, -1e-09, 1e7, 1e21]

FIELDS = {
    "i": ("int", "bigint", _INTEGERS),
    "j": ("int", "bigint", _INTEGERS),
    "n": ("small", "bigint", [-2, -1, 0, 1, 2, 3, 4, 5]),
    "m": ("small", "bigint", [-1, 0, 1, 2, 4, 12]),
    "x": ("double", "double", _DOUBLES),
    "y": ("double", "double", _DOUBLES),
    "b": ("bool", "boolean", [True, False]),
    "c": ("bool", "boolean", [True, False]),
}

RULES = {
    "small": ["0", "1", "2", "3", "-1"],
    "int": ["0", "1", "10", "-3", "({int} + {int})", "({int} * {small})", "({int} % {int})", "int({small})"],
    "double": ["0.5D", "({double} + {int})", "({double} * {double})", "({int} / {int})"],
    "decimal": ["1.5", "0.25", "-12.345", "({int} * 1.1)"],
    "bool": ["true", "false", "({int} > {int})", "({str} = {str})", "({double} < {double})", "(NOT {bool})"],
    "str": ["string({int})", "string({double})", "if({bool}, {str}, {str})"],
}
