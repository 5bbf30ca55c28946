"""Adds items to a YAML text and takes them out, and leaves its other characters as they are."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

Node = Any  # The library's nodes are not typed.

# JSON may hold these as they are, but YAML refuses them or reads them as the end of a line.
_NOT_FOR_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def parse(text: str) -> Node:
    return YAML(typ="safe", pure=True).compose(text)


def child(node: Node, *keys: str) -> Node:
    """The node below these keys, or None."""
    for key in keys:
        pairs = node.value if isinstance(node, MappingNode) else ()
        node = next((value for name, value in pairs if name.value == key), None)
    return node


def items(node: Node) -> list[Node]:
    return list(node.value) if isinstance(node, SequenceNode) else []


def scalar(text: str) -> str:
    """The text as YAML, with quotes only if it needs them."""
    is_plain = re.fullmatch(r"[A-Za-z_][\w.]*", text, re.ASCII) and text.lower() not in (
        "true",
        "false",
        "null",
    )
    return text if is_plain else from_json(json.dumps(text, ensure_ascii=False))


def from_json(text: str) -> str:
    """The YAML that means the same as a JSON text."""
    return _NOT_FOR_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def append(text: str, mapping: Node, key: str, item: str) -> str:
    """Adds an item to the list under a key, which is added too if need be.

    `item` is in block style, with each entry's value on its line, or else is a scalar.
    """
    sequence = child(mapping, key)
    inline = "{" + ", ".join(item.split("\n")) + "}" if re.match(r"\w+: ", item) else item
    if sequence is None and mapping.flow_style:
        return _inserted(text, _end(mapping.value[-1][1]), f", {key}: [{inline}]")
    if sequence is None:
        indent = " " * mapping.value[0][0].start_mark.column
        return _with_lines(text, mapping, [f"{indent}{key}:", *_block(item, indent + "  ")])
    if _is_blank(sequence) and not mapping.flow_style:
        name = next(name for name, value in mapping.value if value is sequence)
        return _with_lines(text, name, _block(item, " " * (name.start_mark.column + 2)))
    if not isinstance(sequence, SequenceNode):
        start, end = sequence.start_mark.index, _end(sequence)
        return f"{text[:start]}[{text[start:end]}, {inline}]{text[end:]}"
    if not sequence.value:
        return _inserted(text, sequence.end_mark.index - 1, inline)
    if sequence.flow_style:
        return _inserted(text, _end(sequence.value[-1]), f", {inline}")
    dash = _dash(text, sequence.value[0])
    return _with_lines(text, sequence, _block(item, " " * (dash - _line_start(text, dash))))


def remove(text: str, ancestry: list[Node]) -> str:
    """Takes out the last node of a chain of parents and children, with the parents that it leaves empty."""
    *above, parent, node = ancestry
    if len(parent.value) == 1 and above:
        return remove(text, [*above, parent])
    spans = list(_spans(parent))
    values = [value for _, value in parent.value] if isinstance(parent, MappingNode) else parent.value
    index = next(index for index, value in enumerate(values) if value is node)
    start, end = spans[index]
    if isinstance(parent, SequenceNode) and not parent.flow_style:
        start = _dash(text, node)
    is_first_on_line = not text[_line_start(text, start) : start].strip()
    if is_first_on_line and re.fullmatch(r",?\s*(#.*)?\s*", text[end : _line_end(text, end)]):
        return text[: _line_start(text, start)] + text[_line_end(text, end) :]
    if index + 1 < len(spans):
        return text[:start] + text[spans[index + 1][0] :]
    return text[: spans[index - 1][1] if index else start] + text[end:]


def _spans(parent: Node) -> Iterator[tuple[int, int]]:
    for entry in parent.value:
        first, last = entry if isinstance(parent, MappingNode) else (entry, entry)
        yield first.start_mark.index, _end(last)


def _end(node: Node) -> int:
    """Where a node's own text ends. A block's end mark lies after the comments that follow it."""
    if isinstance(node, ScalarNode) or node.flow_style:
        return int(node.end_mark.index)
    return _end(node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1])


def _is_blank(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.value and not node.style


def _dash(text: str, item: Node) -> int:
    return [*re.finditer(r"(?m)^ *(-)(?=\s)", text[: item.start_mark.index])][-1].start(1)


def _line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position - 1) + 1 or len(text)


def _block(item: str, indent: str) -> list[str]:
    return [f"{indent}{'  ' if index else '- '}{line}" for index, line in enumerate(item.split("\n"))]


def _with_lines(text: str, after: Node, lines: list[str]) -> str:
    newline, position = "\r\n" if "\r\n" in text else "\n", _line_end(text, _end(after))
    opening = "" if text[:position].endswith("\n") else newline
    return _inserted(text, position, opening + newline.join(lines) + newline)


def _inserted(text: str, position: int, addition: str) -> str:
    return text[:position] + addition + text[position:]
