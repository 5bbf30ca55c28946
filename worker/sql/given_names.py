"""The names that an expression gives to values, or by which it picks them out of text."""

from collections.abc import Iterator

from worker.sql.syntax.tree import Aliased, Apply, Arrow, Literal, Name, Node

# The functions that take the names of their result's fields from a text or a pattern.
PARSING = frozenset({"from_csv", "from_json", "from_xml", "regexp_groups", "str_to_map"})
_IN_PAIRS = ("named_struct", "map")
_ELEMENTS = ("[]", "element_at", "try_element_at")


def given_name(call: Apply, index: int) -> str | None:
    """The name under which a call puts one of its arguments in its result."""
    if call.name == "struct" and isinstance(argument := call.arguments[index], Aliased):
        return argument.name
    return _text(call.arguments[index - 1]) if call.name in _IN_PAIRS and index % 2 else None


def picked_name(call: Apply, index: int) -> str | None:
    """The name or path by which a call takes a value out of one of its arguments, which is text.

    The names in a field that holds JSON are left out, since a record shows them.
    """
    if index or len(call.arguments) < 2:
        return None
    source = call.arguments[0]
    while call.name in _ELEMENTS and isinstance(source, Apply) and source.name in _ELEMENTS:
        source = source.arguments[0]
    if call.name in _ELEMENTS:
        picks = isinstance(source, Apply) and source.name in PARSING and not _reads_json_field(source)
    elif call.name == "get_json_object":
        picks = not _reads_json_field(call)
    else:
        picks = call.name.startswith("xpath") or (
            call.name.endswith("parse_url") and bool(call.arguments[2:])
        )
    return _text(call.arguments[-1]) if picks else None


def own_names(tree: Node) -> Iterator[str]:
    """The names of the fields of an expression's result, if the expression spells them."""
    if isinstance(tree, Apply):
        yield from filter(None, (given_name(tree, index) for index in range(len(tree.arguments))))


def computes_names(tree: Node) -> bool:
    """Whether only a record shows the names in the result of some call."""
    nodes = [tree]
    for node in nodes:
        if isinstance(node, Apply):
            nodes += node.arguments
        elif isinstance(node, Aliased | Arrow):
            nodes.append(node.value if isinstance(node, Aliased) else node.body)
    return any(_computes_names(node) for node in nodes if isinstance(node, Apply))


def _computes_names(call: Apply) -> bool:
    if call.name == "map":
        return not all(isinstance(key, Literal) for key in call.arguments[::2])
    return call.name in PARSING or call.name in ("map_from_arrays", "map_from_entries", "transform_keys")


def _reads_json_field(call: Apply) -> bool:
    return call.name in ("from_json", "get_json_object") and isinstance(call.arguments[0], Name)


def _text(node: Node) -> str | None:
    return node.value if isinstance(node, Literal) and isinstance(node.value, str) else None
