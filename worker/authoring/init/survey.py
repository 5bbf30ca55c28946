"""Collects, for `init`, every field of the sample records with the values that it had."""

from collections import defaultdict

from worker.records.values import Record, Value

# An object with more names than this is keyed by data, and the rest are gathered under this one.
MOST_NAMES = 2_000
FURTHER_NAMES = "\0"


class SeenField:
    """One field of the samples. An array's elements count as values of its field, as in a path."""

    __slots__ = ("arrays", "count", "deepest", "depths", "fields", "lengths", "objects", "values")

    def __init__(self) -> None:
        # Each text, number and boolean, with the numbers of the records that had it.
        self.values: dict[Value, list[int]] = defaultdict(list)
        self.fields: dict[str, SeenField] = {}
        # How often the field was there, how many objects it held, and how often it was an array.
        self.count = self.objects = self.arrays = 0
        # In how many arrays its values lay, and how long the innermost of those were.
        self.depths: set[int] = set()
        self.lengths: set[int] = set()
        self.deepest = 0  # Of all its arrays, the empty ones too.

    def add_object(self, record: Record, row: int) -> None:
        self.objects += 1
        fields = self.fields
        for name, value in record.items():
            if (field := fields.get(name)) is None:
                field = fields.setdefault(name if len(fields) < MOST_NAMES else FURTHER_NAMES, SeenField())
            field.count += 1
            if (kind := type(value)) is dict:
                field.add_object(value, row)
            elif kind is list:
                field.arrays += 1
                field._add_array(value, row, 1)
            elif value is not None:
                field.values[value].append(row)
                field.depths.add(0)

    def _add_array(self, array: list[Value], row: int, depth: int) -> None:
        self.deepest = max(self.deepest, depth)
        for value in array:
            if (kind := type(value)) is dict:
                self.add_object(value, row)
            elif kind is list:
                self._add_array(value, row, depth + 1)
            elif value is not None:
                self.values[value].append(row)
                self.depths.add(depth)
                self.lengths.add(len(array))

    def merge(self, other: "SeenField") -> None:
        for value, rows in other.values.items():
            self.values[value] += rows
        for name, field in other.fields.items():
            self.fields.setdefault(name, SeenField()).merge(field)
        self.count += other.count
        self.objects += other.objects
        self.arrays += other.arrays
        self.deepest = max(self.deepest, other.deepest)
        self.depths |= other.depths
        self.lengths |= other.lengths

    @property
    def has_one_shape(self) -> bool:
        """Whether its values always lay in as many arrays, so that one expression reaches them all."""
        return self.depths == {self.deepest} and not self.objects

    @property
    def total(self) -> int:
        """How many values it had, with repeats."""
        return sum(map(len, self.values.values()))
