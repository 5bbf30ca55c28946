"""`from_xml` and `to_xml`."""

from collections.abc import Callable, Iterable, Iterator
from html import escape
from typing import TYPE_CHECKING, Annotated, Any

from worker.records.types import MIXED, NULL, STRING, ArrayType, DataType, MapType, StructType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Prepared
from worker.sql.errors import ExpressionError
from worker.sql.functions.format_options import FormatOptions
from worker.sql.functions.text_fields import field_reader, struct_schema
from worker.sql.functions.xml_documents import elements_of, family, parse_xml, written_name
from worker.sql.syntax.parser import parse_schema
from worker.sql.text_builder import TextBuilder

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

Options = Annotated[Code, CONSTANT]
# Makes an element, or the text of an attribute, into a typed value. The list notes what did not fit.
_Read = Callable[["Element | str", list[str]], Any]

NAMING = ("attributePrefix", "valueTag", "nullValue", "rowTag")
READING = (*NAMING, "excludeAttribute", "ignoreSurroundingSpaces", "mode")


class XmlMembers:
    """Sees an element as named members: its attributes, its children and its own texts."""

    def __init__(self, options: FormatOptions) -> None:
        self.prefix = options.or_default("attributePrefix", "_")
        self.value_tag = options.or_default("valueTag", "_VALUE")
        self._has_attributes = not options.flag("excludeAttribute")
        self._blanks = None if options.flag("ignoreSurroundingSpaces", default=True) else ""

    def of(self, element: "Element") -> "Iterator[tuple[str, Element | str]]":
        for name, text in element.items() if self._has_attributes else ():
            yield self.prefix + written_name(element, str(name)), str(text)
        for child in elements_of(element):
            yield written_name(child, child.tag), child
        for piece in (element.text, *(child.tail for child in element)):
            if piece and piece.strip():
                yield self.value_tag, piece

    def text(self, member: "Element | str") -> str:
        """An element with children gives them as XML."""
        if isinstance(member, str):
            return member.strip(self._blanks)
        pieces = [member.text or ""]
        for child in member:
            if isinstance(child.tag, str):
                name = written_name(child, child.tag)
                attributes = "".join(f' {key!s}="{value!s}"' for key, value in child.items())
                pieces.append(f"<{name}{attributes}>{self.text(child)}</{name}>")
            pieces.append(child.tail or "")
        return "".join(pieces).strip(self._blanks)


@family.rule(spends=True)
def from_xml(
    call: Call,
    xml: Annotated[Code, STRING],
    schema: Annotated[Code, STRING, CONSTANT, Prepared(parse_schema)],
    options: Options | None = None,
) -> Code:
    """Reads the root element as a struct. An attribute's name gets `_` in front, an element's own text is
    `_VALUE`, and an ARRAY takes an element that repeats. A field that is missing or does not fit is null,
    and all are if the XML is malformed or declares an entity.

    The options are `attributePrefix`, `valueTag`, `excludeAttribute`, `ignoreSurroundingSpaces`, `nullValue`,
    and those of `from_json` for mode and times.

    from_xml('<p id="7"><t>1</t><t>2</t></p>', '_id INT, t ARRAY<INT>') => {"_id":7,"t":[1,2]}
    """
    kind = struct_schema(call, schema)
    chosen = FormatOptions(call, options, "columnNameOfCorruptRecord", *READING)
    fails_fast, corrupt = chosen.fails_fast(), chosen.corrupt_index(kind)
    read = _Readers(call, chosen).of(kind)

    def parse(written: str) -> Any:
        misfits: list[str] = []
        root = parse_xml(written)
        row = (None,) * len(kind.fields) if root is None else read(root, misfits)
        fits = root is not None and not misfits
        if fails_fast and not fits:
            raise ExpressionError("MALFORMED_RECORD_IN_PARSING", "the text is not XML that fits the schema")
        if corrupt is None or fits:
            return row
        return tuple(written if index == corrupt else None for index in range(len(row)))

    return call.apply(kind, parse, xml)


class _Readers:
    def __init__(self, call: Call, options: FormatOptions) -> None:
        self._call, self._options = call, options
        self._members = XmlMembers(options)

    def of(self, kind: DataType) -> _Read:
        match kind:
            case StructType():
                return self._struct(kind)
            case MapType(key, entry) if key is STRING:
                read = self.of(entry)
                return lambda element, misfits: {
                    name: read(member, misfits) for name, member in self._members_of(element)
                }
        convert, null = field_reader(self._call, kind, self._options), self._options.text("nullValue")

        def leaf(member: "Element | str", misfits: list[str]) -> Any:
            text = self._members.text(member)
            if text == null or not (text or kind is STRING):
                return None
            if (value := convert(text)) is None:
                misfits.append(text)
            return value

        return leaf

    def _members_of(self, member: "Element | str") -> "Iterable[tuple[str, Element | str]]":
        return () if isinstance(member, str) else self._members.of(member)

    def _struct(self, kind: StructType) -> _Read:
        places = {
            name: (index, isinstance(field, ArrayType), self.of(getattr(field, "element", field)))
            for index, (name, field) in enumerate(kind.fields)
        }

        def struct(element: "Element | str", misfits: list[str]) -> tuple[Any, ...]:
            row: list[Any] = [None] * len(kind.fields)
            for name, member in self._members_of(element):
                if name in places:
                    index, repeats, read = places[name]
                    before = len(misfits)
                    value = read(member, misfits)
                    if not repeats:
                        row[index] = value
                    elif value is not None or len(misfits) == before:
                        row[index] = row[index] or []
                        row[index].append(value)
            return tuple(row)

        return struct


@family.rule()
def to_xml(call: Call, struct: Code, options: Options | None = None) -> Code:
    r"""A struct as an element called `ROW`, or the option `rowTag`. Null fields are left out.

    The other options are `attributePrefix`, `valueTag`, `nullValue`, and those of `to_json` for times.

    to_xml(named_struct('_id', 7, 'site', 'Oslo')) => "<ROW id=\"7\">\n    <site>Oslo</site>\n</ROW>"
    """
    if not isinstance(struct.type, StructType) and struct.type is not NULL:
        raise call.wrong_type(struct, "a STRUCT")
    chosen = FormatOptions(call, options, *NAMING)
    writer, tag = _Writer(call, chosen), chosen.or_default("rowTag", "ROW")

    def xml_text(row: Any) -> str:
        output = TextBuilder()
        for piece in writer.element(tag, struct.type, row, ""):
            output.add(piece)
        return output.finish()

    return call.apply(STRING, xml_text, struct)


class _Writer:
    def __init__(self, call: Call, options: FormatOptions) -> None:
        self._call, self._options = call, options
        self._naming = XmlMembers(options)
        self._null = options.text("nullValue")

    def element(self, name: str, kind: DataType, value: Any, indent: str) -> Iterator[str]:
        yield f"<{_checked(name)}"
        content = []
        for member, member_kind, member_value in self._members(kind, value):
            if member != self._naming.value_tag and member.startswith(self._naming.prefix or "<"):
                text = self._text(member_kind, member_value).replace('"', "&quot;")
                yield f' {_checked(member.removeprefix(self._naming.prefix))}="{text}"'
            else:
                content.append((member, member_kind, member_value))
        yield ">" if content else "/>"
        closing = ""
        for member, member_kind, member_value in content:
            if member == self._naming.value_tag:
                yield self._text(member_kind, member_value)
                closing = ""
            else:
                closing = f"\n{indent}"
                yield f"{closing}    "
                yield from self.element(member, member_kind, member_value, indent + "    ")
        yield f"{closing}</{name}>" if content else ""

    def _members(self, kind: DataType, value: Any) -> Iterator[tuple[str, DataType, Any]]:
        members: list[tuple[str, DataType, Any]]
        match kind:
            case StructType(fields) if value is not None:
                members = [(name, field, part) for (name, field), part in zip(fields, value, strict=True)]
            case MapType(_, entry) if value is not None:
                members = [(str(name), entry, part) for name, part in value.items()]
            case ArrayType() if value is not None:
                members = [("item", kind, value)]
            case _:
                members = [(self._naming.value_tag, kind, value)]
        for name, field, part in members:
            is_array = isinstance(field, ArrayType) and part is not None
            for item in part if is_array else [part]:
                if item is not None or self._null is not None:
                    yield name, field.element if is_array and isinstance(field, ArrayType) else field, item

    def _text(self, kind: DataType, value: Any) -> str:
        if value is None:
            return escape(self._null or "", quote=False)
        is_plain = kind in (STRING, MIXED) or isinstance(kind, ArrayType | MapType | StructType)
        write = self._call.converter(kind, STRING) if is_plain else self._options.leaf_writer(kind)
        return write(value).replace("&", "&amp;").replace("<", "&lt;").replace("]]>", "]]&gt;")


def _checked(name: str) -> str:
    """A name may come from a record, and must not add markup."""
    if not name.replace(":", "_").replace("-", "_").replace(".", "_").isidentifier() or name[0] in "-.":
        raise ExpressionError("INVALID_XML_NAME", "'to_xml' met a field whose name XML does not allow")
    return name
