"""The `xpath` functions."""

import math
import threading
from collections.abc import Callable
from typing import Annotated, Any

from worker.records.types import BIGINT, BOOLEAN, DOUBLE, FLOAT, INT, SMALLINT, STRING, ArrayType, DataType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Checked
from worker.sql.errors import ExpressionError
from worker.sql.functions.xml_documents import family, local_name, parse_xml
from worker.sql.java.numbers import to_float, wrap
from worker.sql.limits import reserve_elements

Xml = Annotated[Code, STRING]
Path = Annotated[Code, STRING, CONSTANT, Checked(lambda path: path and _compiled(path, ""))]


@family.rule(spends=True)
def xpath(call: Call, xml: Xml, path: Path) -> Code:
    """The texts or attributes that an XPath 1.0 finds. An element gives null, so end the path in `text()`.
    Names match without their namespace. XML that is malformed, or that declares an entity, fails the record.

    xpath('<a><b>1</b><b>2</b></a>', 'a/b/text()') => ["1","2"]
    """
    return _query(call, xml, path, ArrayType(STRING), "", _node_values)


@family.rule(spends=True)
def xpath_string(call: Call, xml: Xml, path: Path) -> Code:
    """The text of the first node that the path finds, or an empty one.

    xpath_string('<a><b id="7">pump</b></a>', 'a/b[@id = 7]') => "pump"
    """
    return _query(call, xml, path, STRING, "string", str)


@family.rule(spends=True)
def xpath_boolean(call: Call, xml: Xml, path: Path) -> Code:
    """Whether the path is true, or finds a node.

    xpath_boolean('<a><b/></a>', 'a/b') => true
    """
    return _query(call, xml, path, BOOLEAN, "boolean", bool)


def _whole(number: float, bits: int) -> int:
    bound = 2 ** (bits - 1)
    return 0 if math.isnan(number) else int(max(-bound, min(number, bound - 1)))


_NUMBERS: dict[str, tuple[DataType, Callable[[float], Any]]] = {
    "xpath_double": (DOUBLE, float),
    "xpath_number": (DOUBLE, float),
    "xpath_float": (FLOAT, to_float),
    "xpath_long": (BIGINT, lambda number: _whole(number, 64)),
    "xpath_int": (INT, lambda number: _whole(number, 32)),
    "xpath_short": (SMALLINT, lambda number: wrap(_whole(number, 32), 16)),
}


@family.rule(*list(_NUMBERS)[1:], spends=True)
def xpath_double(call: Call, xml: Xml, path: Path) -> Code:
    """The path's value as a number of that type. What is no number gives NaN, or 0 as an integer.

    xpath_double('<a><b>1</b><b>2.5</b></a>', 'sum(a/b)') => 3.5
    xpath_int('<a/>', 'a/b') => 0
    """
    kind, convert = _NUMBERS[call.name]
    return _query(call, xml, path, kind, "number", convert)


def _query(
    call: Call, xml: Code, path: Code, kind: DataType, conversion: str, convert: Callable[[Any], Any]
) -> Code:
    if not path.value:
        return call.constant(kind, None)
    find = _compiled(path.value, conversion)
    return call.apply(kind, lambda text: convert(find(text)) if text else None, xml, nullable=True)


def _compiled(path: str, conversion: str) -> Callable[[str], Any]:
    from lxml import etree

    # lxml starts a path at the root element, and Java at the document. Only a predicate can start there.
    found = threading.local()
    extensions: Any = {(None, "found"): lambda _, value: setattr(found, "value", value)}
    try:
        etree.XPath(path)
        query = etree.XPath(
            f"/self::node()[found({conversion}({path}))]", extensions=extensions, regexp=False
        )
    except (etree.XPathError, ValueError):
        raise _invalid_path() from None

    def find(text: str) -> Any:
        if (root := parse_xml(text)) is None:
            raise ExpressionError("INVALID_XML", "the text is malformed XML, or has entities of its own")
        for element in root.iter("*") if "xmlns" in text or ":" in text else ():
            element.tag = local_name(element.tag)
            attributes = [(local_name(str(name)), value) for name, value in element.items()]
            element.attrib.clear()
            element.attrib.update(attributes)
        try:
            query(root)
        except etree.XPathError:
            raise _invalid_path() from None
        return vars(found).pop("value")

    return find


def _invalid_path() -> ExpressionError:
    return ExpressionError("INVALID_XPATH", "the path is not XPath 1.0; write its names without prefixes")


def _node_values(nodes: Any) -> list[str | None]:
    if not isinstance(nodes, list):
        raise ExpressionError("INVALID_XPATH", "the path gives no nodes; use xpath_string or xpath_double")
    reserve_elements(len(nodes))
    return [
        str(node) if isinstance(node, str) else None if isinstance(node.tag, str) else node.text
        for node in nodes
    ]
