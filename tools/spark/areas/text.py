"""Strings, regular expressions, hashes, JSON and URLs."""

FIELDS = {
    "s": ("str", "string", ["", "  padded  ", "AbC-123-xyZ", "Zoë Müller", "a.b.c.d", "aaa", "東京 tokyo"]),
    "t": ("str", "string", [",", "-", "a", "o", "ë"]),
}

RULES = {
    "str": ["'a'", "''", "upper({str})", "concat({str}, {str})"],
    "int": ["length({str})"],
}
