"""Follows each reference through an expression's tree, to see how it reaches the result."""

from collections.abc import Iterable, Mapping

from worker.records.names import fold
from worker.sql.declare import AS_MAP, DECIDES, PASSES, SHOWN
from worker.sql.given_names import given_name, picked_name
from worker.sql.syntax.tree import Aliased, Apply, Arrow, Literal, Name, Node, literal_of, unwind
from worker.sql.treatment import AS_IS, COMPUTED, CONDITION, HASHED, Treatment, strictly

Reference = tuple[str, ...]
Flow = Mapping[Reference, Treatment]

# Their result holds what their lambda gives, and of their arrays only the length.
_MAPPING = ("transform", "zip_with")
_COUNTING = ("size", "cardinality", "array_size")
_NULL_TESTS = ("isnull", "isnotnull")
NAMED = "\0named"


def treatments(
    tree: Node, case_sensitive: bool, *, is_strict: bool = False, follows_names: bool = False
) -> Flow:
    """For each reference, the least hidden of the ways in which it reaches the result.

    If it `is_strict`, each call counts as it does for a policy. If it `follows_names`, a value that a call
    gives a name or picks by one is also a reference of its own: NAMED, that name, and the value's reference.
    """
    applied = _applied_strictly if is_strict else _applied

    def visit(node: Node, variables: Mapping[str, Flow]) -> Flow:
        match node:
            case Name():
                held = variables.get(fold(node.parts[0], case_sensitive))
                return {node.parts: AS_IS} if held is None else held
            case Aliased():
                return visit(node.value, variables)
            case Apply():
                innermost, outer = unwind(node)
                flow = call(innermost, [], variables)
                for enclosing in outer:
                    flow = call(enclosing, [flow], variables)
                return flow
        return {}

    def call(node: Apply, flows: list[Flow], variables: Mapping[str, Flow]) -> Flow:
        for argument in node.arguments[len(flows) :]:
            if isinstance(argument, Arrow):
                to_lambda = _weakest(flows) if node.name in _MAPPING else {}
                names = {fold(name, case_sensitive): to_lambda for name in argument.parameters}
                flows.append(visit(argument.body, {**variables, **names}))
            else:
                flows.append(visit(argument, variables))
        if follows_names:
            flows = [_with_name(node, index, flow) for index, flow in enumerate(flows)]
        return _weakest(
            _through(node, applied(node, index), flow) for index, flow in enumerate(flows) if flow
        )

    return visit(tree, {})


def _with_name(node: Apply, index: int, flow: Flow) -> Flow:
    if not (name := given_name(node, index) or picked_name(node, index)):
        return flow
    named = {(NAMED, name, *names): treatment for names, treatment in flow.items() if names[0] != NAMED}
    return {**flow, **named}


def _weakest(flows: Iterable[Flow]) -> Flow:
    weakest: dict[Reference, Treatment] = {}
    for flow in flows:
        for reference, treatment in flow.items():
            weakest[reference] = min(treatment, weakest.get(reference, treatment))
    return weakest


def _through(node: Apply, applied: Treatment, flow: Flow) -> Flow:
    """What is left of one argument in the result of the call."""
    undone = node.function.reveals
    return {
        reference: COMPUTED if undone and before.rank == undone.rank else max(before, applied)
        for reference, before in flow.items()
    }


def _applied(node: Apply, index: int) -> Treatment:
    marks, hides = node.function.parameter(index).marks, node.function.hides
    if node.name == "case":
        return CONDITION if index % 2 == 0 and index < len(node.arguments) - 1 else AS_IS
    if DECIDES in marks or (node.name in _MAPPING and not isinstance(node.arguments[index], Arrow)):
        return CONDITION
    if hides is None or SHOWN in marks:
        return AS_IS if PASSES in marks else COMPUTED
    return hides if isinstance(hides, Treatment) else hides(*map(literal_of, node.arguments))


def _applied_strictly(node: Apply, index: int) -> Treatment:
    """Of tests, only a count, a choice by whether a value is null, and a treatment's setting hide."""
    applied, argument = _applied(node, index), node.arguments[index]
    is_null_test = isinstance(argument, Apply) and argument.name in _NULL_TESTS
    if node.name in _COUNTING or (
        applied == CONDITION and (is_null_test or node.function.hides or node.name in _MAPPING)
    ):
        return CONDITION
    return strictly(applied)


def compared_texts(tree: Node) -> dict[Reference, list[str]]:
    """What `id = 'a'` or `id IN (1, 2)` compares a reference with, also below AND and OR."""
    found: dict[Reference, list[str]] = {}
    nodes = [tree]
    while nodes:
        if not isinstance(node := nodes.pop(), Apply):
            continue
        if node.name in ("and", "or"):
            nodes += node.arguments
        elif node.name in ("=", "==", "<=>", "in"):
            texts = [argument.value for argument in node.arguments if isinstance(argument, Literal)]
            for name in (argument for argument in node.arguments if isinstance(argument, Name)):
                found.setdefault(name.parts, []).extend(str(text) for text in texts if text not in (None, ""))
    return found


def read_as_maps(tree: Node) -> set[Reference]:
    """The references that only map functions read, so that the names in an object there need no types."""
    as_map: dict[Reference, bool] = {}
    nodes = [(tree, False)]
    while nodes:
        match nodes.pop():
            case Name(parts=parts), is_map:
                as_map[parts] = is_map and as_map.get(parts, True)
            case Arrow(body=inner) | Aliased(value=inner), _:
                nodes.append((inner, False))
            case Apply(name="[]", arguments=(container, Name() as key)), _:
                nodes += [(container, True), (key, False)]
            case Apply(function=function, arguments=arguments), _:
                nodes += [(node, AS_MAP in function.parameter(at).marks) for at, node in enumerate(arguments)]
    return {reference for reference, is_map in as_map.items() if is_map}


def hashed_reference(tree: Node) -> Reference | None:
    """The reference in `pseudonym(id)`, `sha2(id, 256)` or, with a salt, `md5(concat(id, 'salt'))`."""
    hides = tree.function.hides if isinstance(tree, Apply) else None
    if not (isinstance(tree, Apply) and isinstance(hides, Treatment) and hides.label == HASHED.label):
        return None
    parts = [
        part
        for argument in tree.arguments
        for part in (
            argument.arguments if isinstance(argument, Apply) and argument.name == "concat" else [argument]
        )
    ]
    names = {part.parts for part in parts if isinstance(part, Name)}
    is_plain = all(isinstance(part, Name | Literal) for part in parts)
    return names.pop() if is_plain and len(names) == 1 else None
