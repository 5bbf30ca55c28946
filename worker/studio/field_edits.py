"""Rewrites a pipeline's text so that one field is kept, hashed, coarsened or removed."""

from collections.abc import Iterator

from worker.records.paths import FieldPath
from worker.studio.yaml_text import Node, append, child, items, parse, remove, scalar

# Each action, and the treatment that the inventory must show after it.
TREATMENTS = {"keep": "kept", "hash": "hashed", "coarsen": "coarsened", "remove": "removed"}


def edited(text: str, output: int, field: str, action: str, width: str) -> str:
    """`output` counts the file's outputs. Hiding adds a last step, and keeping takes rules back."""
    if action == "keep":
        return _kept(text, output, field)
    if action == "remove":
        step = f"field_remover: {{remove: {{names: [{scalar(field)}]}}}}"
    else:
        expression = "pseudonym(_value)" if action == "hash" else f"bucket(_value, {width})"
        step = f"field_replacer: {{field: {scalar(field)}, expression: {scalar(expression)}}}"
    root = parse(text)
    return append(text, items(child(root, "outputs"))[output], "steps", step)


def _kept(text: str, output: int, field: str) -> str:
    while rule := next(_rules_on(parse(text), output, field), None):
        text = remove(text, rule)
    for index in range(len(_steps(parse(text), output))):
        keep = child(_steps(parse(text), output)[index][-1], "field_remover", "keep")
        listed = [*items(child(keep, "values")), *items(child(keep, "names"))]
        if keep and not any(_names(name, field) for name in listed):
            text = append(text, keep, "values" if child(keep, "values") else "names", scalar(field))
    return text


def _steps(root: Node, output: int) -> list[list[Node]]:
    """Each step on the way to an output, after its list and the mapping that has the list."""
    holders = (root, items(child(root, "outputs"))[output])
    return [
        [holder, child(holder, "steps"), step] for holder in holders for step in items(child(holder, "steps"))
    ]


def _rules_on(root: Node, output: int, field: str) -> Iterator[list[Node]]:
    """The ancestry of each piece of text that removes or replaces the field by name."""
    for way in _steps(root, output):
        remover, replacer = child(way[-1], "field_remover"), child(way[-1], "field_replacer")
        names = child(remover, "remove", "names")
        found = [
            [remover, child(remover, "remove"), names, name] for name in items(names) if _names(name, field)
        ]
        for rule in items(replacer) or [replacer]:
            above, fields = [replacer] * (rule is not replacer), child(rule, "fields")
            for name in items(fields) or [child(rule, "field")]:
                if _names(name, field):
                    found.append([*above, rule, fields, name] if items(fields)[1:] else [*above, rule])
        for ancestry in found:
            # A step goes whole once it has nothing left to do, whatever its name and its condition.
            is_all = all(len(parent.value) == 1 for parent in ancestry[:-1])
            yield way if is_all else ancestry


def _names(node: Node, field: str) -> bool:
    if node is None or not isinstance(node.value, str):
        return False
    return FieldPath.parse(node.value).folded(False) == FieldPath.parse(field).folded(False)
