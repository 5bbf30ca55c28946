"""A text's shape has `0` for each digit, `a` for each letter and `?` for all beyond ASCII.

In it, a search for digits is a search for fixed bytes, which is many times quicker than a regular expression.
"""

from string import ascii_letters, digits

SHAPES = bytes.maketrans((digits + ascii_letters).encode(), b"0" * len(digits) + b"a" * len(ascii_letters))

Span = tuple[int, int]
