"""Rewrites a pipeline's text so that one field is kept, hashed, coarsened or removed."""

from collections.abc import Callable, Iterator
from functools import partial

from worker.operations.path_syntax import record_path
from worker.records.paths import FieldPath
from worker.studio.yaml_text import Node, append, child, items, parse, remove, scalar

# Each action, and the treatment that the inventory must show after it.
TREATMENTS = {"keep": "kept", "hash": "hashed", "coarsen": "coarsened", "remove": "removed"}


def edited(text: str, output: int, field: str, action: str, width: str, case_sensitive: bool = False) -> str:
    """`output` counts the file's outputs. Hiding adds a last step, and keeping takes rules back."""
    field = _spelled(field)
    if action == "keep":
        return _kept(text, output, field, case_sensitive)
    if action == "remove":
        step = f"field_remover: {{remove: {{names: [{scalar(field)}]}}}}"
    else:
        expression = "pseudonym(_value)" if action == "hash" else f"bucket(_value, {width})"
        step = f"field_replacer: {{field: {scalar(field)}, expression: {scalar(expression)}}}"
    root = parse(text)
    return append(text, items(child(root, "outputs"))[output], "steps", step)


def _spelled(field: str) -> str:
    """A field's path as a pipeline must write it, so that it is read as no pattern and no variable."""
    try:
        record_path(field)
    except ValueError:
        field = FieldPath.parse(field).quoted()
    return field.replace("${", "$${")


def _kept(text: str, output: int, field: str, case_sensitive: bool) -> str:
    is_field = partial(_names, FieldPath.parse(field), case_sensitive)
    while rule := next(_rules_on(parse(text), output, is_field), None):
        text = remove(text, rule)
    for index in range(len(_steps(parse(text), output))):
        keep = child(_steps(parse(text), output)[index][-1], "field_remover", "keep")
        listed = [*items(child(keep, "values")), *items(child(keep, "names"))]
        if keep and not any(map(is_field, listed)):
            text = append(text, keep, "values" if child(keep, "values") else "names", scalar(field))
    return text


def _steps(root: Node, output: int) -> list[list[Node]]:
    """Each step on the way to an output, after its list and the mapping that has the list."""
    holders = (root, items(child(root, "outputs"))[output])
    return [
        [holder, child(holder, "steps"), step] for holder in holders for step in items(child(holder, "steps"))
    ]


def _rules_on(root: Node, output: int, is_field: Callable[[Node], bool]) -> Iterator[list[Node]]:
    """The ancestry of each piece of text that removes or replaces the field by name."""
    for way in _steps(root, output):
        remover, replacer = child(way[-1], "field_remover"), child(way[-1], "field_replacer")
        names = child(remover, "remove", "names")
        to_names = [remover, child(remover, "remove"), names]
        found = [[*to_names, name] for name in items(names) if is_field(name)] + [to_names] * is_field(names)
        for rule in items(replacer) or [replacer]:
            above, fields = [replacer] * (rule is not replacer), child(rule, "fields")
            for name in items(fields) or [child(rule, "field")]:
                if is_field(name):
                    found.append([*above, rule, fields, name] if items(fields)[1:] else [*above, rule])
        for ancestry in found:
            # A step goes whole once it has nothing left to do, whatever its name and its condition.
            is_all = all(len(parent.value) == 1 for parent in ancestry[:-1])
            yield way if is_all else ancestry


def _names(field: FieldPath, case_sensitive: bool, node: Node) -> bool:
    if node is None or not isinstance(node.value, str):
        return False
    return FieldPath.parse(node.value).folded(case_sensitive) == field.folded(case_sensitive)
