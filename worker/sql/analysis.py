"""What can be learned from an expression before any record is seen: what it reads, and its mistakes."""

from collections.abc import Iterator

from worker.records.names import fold
from worker.sql.binding import fit, not_constant
from worker.sql.call import Call
from worker.sql.code import Code, Program
from worker.sql.compiler import Compiler
from worker.sql.declare import CONSTANT, UNTYPED
from worker.sql.dialect import Dialect
from worker.sql.errors import located
from worker.sql.syntax.tree import Aliased, Apply, Arrow, Literal, Name, Node, literal_of, unwind

# Any call may build a value as large as its arguments, so that enough of them add up.
_MOST_UNMETERED_CALLS = 20
_COMPARING = {"=", "==", "!=", "<>", "<=>", "in", "equal_null", "nullif", "array_contains", "arrays_overlap"}


class Analysis:
    """Types every part of a tree whose type does not depend on a field's. The other parts are None."""

    def __init__(self, tree: Node, dialect: Dialect) -> None:
        # For each, whether its type matters anywhere.
        self.references: dict[tuple[str, ...], bool] = {}
        self.functions: set[str] = set()
        self.compared_literals: set[str] = set()
        self.deterministic = self.rehearsable = True
        self.batches = False
        self.hides = self.needs_secret = self.spends = self.assumes_secret = False
        self._dialect = dialect
        self._compiler = Compiler(dialect, {}, Program())
        result = self._visit(tree, frozenset())
        self.type = result.type if result else None

    def _visit(self, node: Node, variables: frozenset[str], typed: bool = True) -> Code | None:
        case_sensitive = self._dialect.case_sensitive
        match node:
            case Literal():
                return self._compiler.visit(node, {})
            case Name() if fold(node.parts[0], case_sensitive) not in variables:
                self.references[node.parts] = typed or self.references.get(node.parts, False)
            case Aliased():
                self._visit(node.value, variables)
            case Arrow():
                self._visit(node.body, variables | {fold(name, case_sensitive) for name in node.parameters})
            case Apply():
                innermost, outer = unwind(node)
                result = self._call(innermost, [], variables)
                for enclosing in outer:
                    result = self._call(enclosing, [result], variables)
                return result
        return None

    def _call(self, node: Apply, arguments: list[Code | None], variables: frozenset[str]) -> Code | None:
        function = node.function
        self.functions.add(node.name)
        if node.name in _COMPARING:
            self.compared_literals.update(_texts(node.arguments))
        self.deterministic &= function.deterministic
        self.batches |= function.batches
        self.rehearsable &= function.deterministic or function.batches
        self.hides |= function.hides is not None
        self.needs_secret |= function.needs_secret
        self.assumes_secret |= node.name == "detokenize" and len(node.arguments) == 1
        self._compiler.count_call(node)
        spends = function.spends
        self.spends |= spends(*map(literal_of, node.arguments)) if callable(spends) else spends
        self.spends |= self._compiler.calls > _MOST_UNMETERED_CALLS
        for argument in node.arguments[len(arguments) :]:
            typed = UNTYPED not in function.parameter(len(arguments)).marks
            arguments.append(self._visit(argument, variables, typed))
        call = Call(node.name, self._dialect, self._compiler.program)
        for index, (written, code) in enumerate(zip(node.arguments, arguments, strict=True)):
            parameter = function.parameter(index)
            with located(written.position):
                if isinstance(written, Arrow) != parameter.takes_lambda:
                    needs = (
                        "needs a lambda, such as x -> x > 0," if parameter.takes_lambda else "takes no lambda"
                    )
                    raise call.mismatch(f"{needs} as its {parameter.name}")
                if code:
                    fit(call, parameter, code)
                elif CONSTANT in parameter.marks and isinstance(written, Name):
                    raise not_constant(call, parameter)
        known = [code for code in arguments if code]
        if len(known) == len(arguments):
            result = self._compiler.apply(node, known)
            return result if result.is_constant else Code(result.type, "unknown")
        if node.name in ("cast", "try_cast"):
            return Code(known[-1].type, "unknown")
        return None if function.is_rule else Code(function.result.types[0], "unknown")


def _texts(nodes: tuple[Node, ...]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, Literal) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, Apply) and node.name == "array":
            yield from _texts(node.arguments)
