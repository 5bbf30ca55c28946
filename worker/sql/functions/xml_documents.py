"""Parses XML with lxml, which is imported at the first use. Nothing is fetched, and no entity resolved."""

from typing import TYPE_CHECKING

from worker.sql.declare import Family
from worker.sql.limits import reserve_elements

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

family = Family("CSV and XML")

_HARMLESS = frozenset(
    ["NS_ERR_UNDEFINED_NAMESPACE", "WAR_NS_URI", "WAR_NS_URI_RELATIVE", "WAR_UNKNOWN_VERSION"]
)
_MOST_REPORTED = 100  # After so many problems, libxml2 may not report another.


def parse_xml(text: str) -> "Element | None":
    """The root element. None if the XML is malformed, or has entities of its own."""
    from lxml import etree

    if "<!DOCTYPE" in text and "<!ENTITY" in text:
        return None
    reserve_elements(text.count("<") // 2)
    # It goes on past errors for the sake of a prefix that is not declared, as in a part cut from a document.
    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, load_dtd=False, no_network=True, recover=True
    )
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError:
        return None
    problems = [entry.type_name for entry in parser.error_log]
    return root if len(problems) < _MOST_REPORTED and _HARMLESS.issuperset(problems) else None


def elements_of(parent: "Element") -> "list[Element]":
    """The children, without comments and processing instructions."""
    return [child for child in parent if isinstance(child.tag, str)]


def local_name(name: str) -> str:
    return name.rpartition("}")[2].rpartition(":")[2]


def written_name(element: "Element", name: str) -> str:
    """The name of an element or of one of its attributes, with the prefix that the text gives it."""
    if not name.startswith("{"):
        return name
    namespace, _, local = name[1:].partition("}")
    prefixes = (prefix for prefix, known in element.nsmap.items() if prefix and known == namespace)
    prefix = element.prefix if name == element.tag else next(prefixes, "xml")
    return f"{prefix}:{local}" if prefix else local
