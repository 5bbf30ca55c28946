"""Reads a YAML 1.2 file into plain values that remember their lines."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from worker.config.mistakes import Mistake, PipelineMistakes
from worker.operations.options import Number, Quoted
from worker.processors.catalog import PROCESSORS
from worker.sql.variables import VARIABLE, variable_value

MAX_BYTES = 1 << 20  # What a Kubernetes ConfigMap holds.
MAX_DEPTH = 50
MAX_VALUES = 200_000  # Aliases can multiply a small file.

EXPRESSION_KEYS = frozenset({"expression", "when", "condition"}).union(
    *(processor.expression_keys for processor in PROCESSORS.values())
)
NAMED_EXPRESSIONS = "set"  # The key under which every name holds an expression.
# Below these YAML keys, a key is the user's field name, not an option.
DATA_KEYS = frozenset({"value", NAMED_EXPRESSIONS}).union(
    *(processor.data_keys for processor in PROCESSORS.values())
)

_PROSE_KEYS = frozenset({"name", "description"})

_UNSEEN = r"[\xa0\u2000-\u200b\u202f\u2060\u3000\ufeff]"
_UNSEEN_EDGE = re.compile(rf"^{_UNSEEN}|{_UNSEEN}$")
_CURLY_QUOTES = re.compile(r"[\u2018-\u201e].*[\u2018-\u201e]")
_INTEGER = re.compile(r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_LONGEST_NUMBER = 400
_WORDS = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None), ("~", None), ("", None))
    for spelling in (word, word.title(), word.upper())
}


class Section(dict[str, Any]):
    """A mapping, with the line of each key, and the variables for the expressions in it."""

    def __init__(self, line: int, environment: Mapping[str, str] | None = None) -> None:
        self.environment = environment
        self.line = line
        self.lines: dict[str, int] = {}


class Items(list[Any]):
    """A list, with the line of each item."""

    def __init__(self) -> None:
        self.lines: dict[int, int] = {}


def read_document(
    file: Path, environment: Mapping[str, str] | None, text: bytes | None = None
) -> tuple[Any, list[Mistake]]:
    """The file's content, and the mistakes that did not prevent reading it.

    `${VAR}` is filled from `environment`, or left as it is if there is none. `text` is read in
    place of the file.
    """
    builder = _Builder(environment)
    try:
        root = _compose(_content(file) if text is None else text)
        return (None if root is None else builder.build(root, 0, fill=True, ours=True)), builder.mistakes
    except _Unreadable as error:
        raise PipelineMistakes(file, [*builder.mistakes, Mistake(*error.args)]) from None


class _Unreadable(Exception):
    """A mistake that ends the reading. Its arguments are the line and the text."""


def _content(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise _Unreadable(1, f"the file cannot be read ({error.strerror}); check its path") from None


def _compose(data: bytes) -> Node | None:
    if len(data) > MAX_BYTES:
        raise _Unreadable(1, "the file is larger than 1 MiB; keep large tables in a lookup file")
    try:
        with warnings.catch_warnings(action="ignore"):
            root: Node | None = YAML(typ="safe", pure=True).compose(data)
    except ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise _Unreadable(line, "the file is not UTF-8 text; save it as UTF-8") from None
    except MarkedYAMLError as error:
        raise _Unreadable(*_syntax_mistake(error, data.splitlines())) from None
    except RecursionError:
        raise _Unreadable(1, f"the file is nested more than {MAX_DEPTH} deep; flatten it") from None
    except (YAMLError, AssertionError, ValueError, OverflowError):
        raise _Unreadable(1, "this is not YAML 1.2; check its directives and escapes") from None
    return root


def _syntax_mistake(error: MarkedYAMLError, lines: list[bytes]) -> Mistake:
    problem = " ".join(str(part) for part in (error.context, error.problem) if part)
    # An unclosed quote or bracket is noticed only at the end of the file.
    mark = error.context_mark if "end" in str(error.problem) and "stream" in problem else error.problem_mark
    number = (mark or error.problem_mark).line + 1
    line = b"".join(lines[number - 1 : number])
    if "another document" in problem:
        fix = "keep one pipeline in a file"
    elif b"\t" in line:
        fix = "indent with spaces, not tabs"
    elif line.startswith(b"```"):
        fix = "remove the lines of backticks, which belong to Markdown"
    elif odd := [
        earlier_line for earlier_line in lines[:number] if re.search(rb"(^ *|:|-)\xc2\xa0", earlier_line)
    ]:
        number, fix = lines.index(odd[-1]) + 1, "replace the no-break space with a plain one"
    elif b"${" in line:
        fix = 'put "${VAR}" in quotes inside braces and brackets'
    elif "escape" in problem:
        fix = "use single quotes around text with backslashes"
    else:
        fix = "check the indentation, and put quotes around text that has YAML's own characters in it"
    return Mistake(number, f"this is not valid YAML ({problem}); {fix}")


class _Builder:
    """Turns YAML's nodes into plain values, and fills their variables."""

    def __init__(self, environment: Mapping[str, str] | None) -> None:
        self.mistakes: list[Mistake] = []
        self._environment = environment
        self._values = 0
        self._own_expression_keys: tuple[str, ...] = ()  # Of the step that is being read.

    def build(self, node: Node, depth: int, fill: bool, ours: bool) -> Any:
        self._values += 1
        if depth > MAX_DEPTH:
            raise _Unreadable(_line(node), f"this is nested more than {MAX_DEPTH} deep; flatten it")
        if self._values > MAX_VALUES:
            raise _Unreadable(_line(node), f"the file has more than {MAX_VALUES:,} values; use fewer aliases")
        if not str(node.tag).startswith("tag:yaml.org,2002:"):
            self._note(node, f"YAML reads {node.tag} as a tag; put the whole value in quotes")
        if isinstance(node, MappingNode):
            return self._section(node, depth, fill, ours)
        if isinstance(node, SequenceNode):
            self._check_spelling(node.value)
            items = Items()
            for index, item in enumerate(node.value):
                items.lines[index] = _line(item)
                items.append(self.build(item, depth + 1, fill, ours))
            return items
        return self._scalar(node, fill)

    def _section(self, node: MappingNode, depth: int, fill: bool, ours: bool) -> Section:
        section = Section(_line(node), self._environment)
        for key_node, value_node in node.value:
            if not isinstance(key_node, ScalarNode):
                self._note(key_node, "this key is not text; put it in quotes")
                continue
            key = self._text(key_node, fill=False)
            if key in section:
                self._note(key_node, f"{key!r} is already on line {section.lines[key]}; keep one of them")
                continue
            if ours and key in EXPRESSION_KEYS and value_node.value == "" and not value_node.style:
                self._note(key_node, f"{key!r} has no value; write an expression")
            if not (ours and key in _PROSE_KEYS):
                self._check_spelling([key_node, value_node])
            outer_keys = self._own_expression_keys
            verbatim = ours and (key in EXPRESSION_KEYS or key == NAMED_EXPRESSIONS or key in outer_keys)
            holds_ours = ours and key not in DATA_KEYS and key not in outer_keys
            self._own_expression_keys = (
                PROCESSORS[key].own_expression_keys if ours and key in PROCESSORS else ()
            )
            section.lines[key] = _line(key_node)
            section[key] = self.build(value_node, depth + 1, fill and not verbatim, holds_ours)
            self._own_expression_keys = outer_keys
            if verbatim and key_node.style and isinstance(named := section[key], Section):
                # A quoted key suggests JSON, where all text has quotes and they say nothing of what is meant.
                named.update({name: str(text) for name, text in named.items() if isinstance(text, Quoted)})
        return section

    def _check_spelling(self, nodes: list[Node]) -> None:
        """Notes invisible characters and curly quotes, with which pasted text matches nothing."""
        for node in nodes:
            if isinstance(node, ScalarNode) and not node.style:
                if odd := _UNSEEN_EDGE.search(node.value):
                    problem = f"{node.value!r} has the invisible character U+{ord(odd[0]):04X}"
                    self._note(node, f"{problem}; delete it, or put the text in quotes to keep it")
                elif _CURLY_QUOTES.fullmatch(node.value):
                    self._note(node, f"{node.value} has curly quotes, which YAML keeps; write straight ones")

    def _scalar(self, node: Any, fill: bool) -> Any:
        if node.style in ("'", '"'):
            return Quoted(self._text(node, fill))
        text = node.value
        if node.style or str(node.tag).endswith(":str"):
            return self._text(node, fill)
        if text in _WORDS:
            return _WORDS[text]
        if _NOT_FINITE.fullmatch(text):
            return Number(float(text.replace(".", "")), text)
        if not (_INTEGER.fullmatch(text) or _FLOAT.fullmatch(text)):
            return self._text(node, fill)
        if len(text) > _LONGEST_NUMBER:
            self._note(node, f"a number has at most {_LONGEST_NUMBER} digits; put it in quotes")
        elif re.match(r"[-+]?0[0-9]", text):
            number = re.sub(r"(?<![0-9])0+(?=[0-9])", "", text, count=1)
            self._note(
                node, f'{text} has a leading zero; write "{text}" for the text or {number} for the number'
            )
        else:
            return Number(int(text, 0) if _INTEGER.fullmatch(text) else float(text), text)
        return text

    def _text(self, node: Node, fill: bool) -> str:
        text: str = node.value
        if fill and self._environment is not None:
            text = re.sub(VARIABLE, lambda found: self._variable(found, node), text)
        try:
            # YAML may spell one character as two \u escapes, as JSON does.
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            self._note(node, "this text has half of a character in it; check its \\u escapes and variables")
            return ascii(text)

    def _variable(self, found: re.Match[str], node: Node) -> str:
        assert self._environment is not None
        try:
            value = variable_value(found, self._environment)
        except ValueError as error:
            self._note(node, str(error))
            return "unset"
        return found["default"] if value is None else value

    def _note(self, node: Node, text: str) -> None:
        self.mistakes.append(Mistake(_line(node), text))


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1
