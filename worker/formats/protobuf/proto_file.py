"""Models a `.proto` file and writes its text. The model has no comments or custom options."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from google.protobuf.descriptor import EnumDescriptor, FieldDescriptor

from worker.formats.protobuf.descriptors import map_entry, oneof_of, type_name

_UNPACKABLE = (FieldDescriptor.CPPTYPE_STRING, FieldDescriptor.CPPTYPE_MESSAGE)


@dataclass(frozen=True)
class FieldLine:
    name: str
    number: int
    type: str  # A scalar's name, or a full name after a dot.
    label: str = ""
    key: str = ""  # The type of a map's keys.
    oneof: str = ""
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        kind = f"map<{self.key}, {self.type}>" if self.key else f"{self.label} {self.type}".lstrip()
        options = f" [{', '.join(self.options)}]" if self.options else ""
        return f"{kind} {self.name} = {self.number}{options};"


@dataclass
class MessageBlock:
    fields: list[FieldLine] = field(default_factory=list)
    reserved: set[range] = field(default_factory=set)
    reserved_names: set[str] = field(default_factory=set)

    def reserves(self, number: int) -> bool:
        return any(number in span for span in self.reserved)

    def reserve(self, number: int) -> None:
        if not self.reserves(number):
            self.reserved.add(range(number, number + 1))

    def release(self, number: int) -> None:
        """Cuts the number out of a range such as `1000 to max`."""
        for span in [span for span in self.reserved if number in span]:
            self.reserved.remove(span)
            self.reserved.update(filter(None, (range(span.start, number), range(number + 1, span.stop))))

    def lines(self) -> Iterator[str]:
        for span in sorted(self.reserved, key=lambda span: span.start):
            yield f"reserved {span[0]};" if len(span) == 1 else f"reserved {span[0]} to {span[-1]};"
        yield from (f'reserved "{name}";' for name in sorted(self.reserved_names))
        # The members of a oneof stand where its first does.
        places = [line.oneof or line for line in self.fields]
        in_order = sorted(self.fields, key=lambda line: places.index(line.oneof or line))
        for oneof, members in groupby(in_order, lambda line: line.oneof):
            lines = map(str, members)
            yield from _block(f"oneof {oneof}", lines) if oneof else lines


@dataclass
class EnumBlock:
    values: dict[str, int]

    @classmethod
    def of(cls, enum: EnumDescriptor) -> "EnumBlock":
        return cls({value.name: value.number for value in enum.values})

    def lines(self) -> Iterator[str]:
        if len(set(self.values.values())) < len(self.values):
            yield "option allow_alias = true;"
        yield from (f"{name} = {number};" for name, number in self.values.items())


@dataclass
class ProtoFile:
    syntax: str
    package: str
    # The types by their names within the package, such as `Order.Line`. The first is the topic's message
    # type.
    types: dict[str, MessageBlock | EnumBlock] = field(default_factory=dict)
    imports: dict[str, str] = field(default_factory=dict)  # The file of each type that is not in `types`.

    def full_name(self, name: str) -> str:
        return f".{self.package}.{name}" if self.package else f".{name}"

    def __str__(self) -> str:
        parts = [
            [f'syntax = "{self.syntax}";'],
            [f"package {self.package};"] if self.package else [],
            [f'import "{name}";' for name in sorted(set(self.imports.values()))],
            *map(self._definition, self._declared_in("")),
        ]
        return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"

    def _declared_in(self, scope: str) -> list[str]:
        inner = (name.removeprefix(scope) for name in self.types if name.startswith(scope))
        names = dict.fromkeys(scope + name.partition(".")[0] for name in inner)
        return sorted(names, key=lambda name: isinstance(self.types.get(name), EnumBlock))

    def _definition(self, name: str) -> Iterator[str]:
        """Yields the lines that define a type. A message that only encloses others is left empty."""
        block = self.types.get(name, MessageBlock())
        # Nested messages come first, so that no map's entry shifts their indexes.
        nested = [line for inner in self._declared_in(f"{name}.") for line in self._definition(inner)]
        keyword = "enum" if isinstance(block, EnumBlock) else "message"
        return _block(f"{keyword} {name.rpartition('.')[2]}", [*nested, *block.lines()])


def line_of(field: FieldDescriptor, syntax: str) -> FieldLine:
    """Returns a field's declaration, for a file of this syntax."""
    map_key, element = map_entry(field) or (None, field)
    kind = "." * bool(element.message_type or element.enum_type) + type_name(element)
    oneof = oneof_of(field) or ""
    if map_key or oneof:
        label = ""
    elif field.is_repeated:
        label = "repeated"
    elif syntax == "proto2":
        label = "required" if field.is_required else "optional"
    else:
        label = "optional" if field.has_presence and not field.message_type else ""
    options = tuple(_options(field, syntax))
    return FieldLine(
        field.name, field.number, kind, label, type_name(map_key) if map_key else "", oneof, options
    )


def _options(field: FieldDescriptor, syntax: str) -> Iterator[str]:
    """Yields the options that affect how a field is read."""
    if field.has_default_value and syntax == "proto2":
        yield f"default = {_literal(field)}"
    if field.is_repeated and field.cpp_type not in _UNPACKABLE and field.is_packed != (syntax == "proto3"):
        yield f"packed = {str(field.is_packed).lower()}"
    first, *rest = field.name.split("_")
    if field.json_name != first + "".join(word[:1].upper() + word[1:] for word in rest):
        yield f"json_name = {_quoted(field.json_name.encode())}"


def _literal(field: FieldDescriptor) -> str:
    value = field.default_value
    if field.enum_type:
        return str(field.enum_type.values_by_number[value].name)
    if isinstance(value, str | bytes):
        return _quoted(value.encode() if isinstance(value, str) else value)
    return repr(value).lower()


def _quoted(data: bytes) -> str:
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in data) + '"'


def _block(heading: str, lines: Iterable[str]) -> Iterator[str]:
    yield f"{heading} {{"
    yield from (f"  {line}" for line in lines)
    yield "}"
