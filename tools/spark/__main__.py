"""Prints where Spark and Tailrace differ on the same expressions. Exits 1 on a wrong value or a crash."""

import argparse
import json
import re
import sys
from collections import defaultdict
from pathlib import Path

from tools.spark import groups
from tools.spark.compare import Kind, judge
from tools.spark.grammar import Grammar
from tools.spark.oracle import Oracle
from worker.sql.catalog import all_functions

CASE_KEYS = ("expr", "record", "rows", "timezone")
VARYING = re.compile(r"\b(current_\w+|now\(|rand(n|om)?\(|uuid\(|unix_timestamp\(\))")


def arguments(grammar: Grammar) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.spark", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--count", type=int, default=500, help="how many random expressions")
    add("--depth", type=int, default=3, help="how deep they nest at most")
    add(
        "--area", action="append", choices=list(grammar.roots), help="root them in this area; may be repeated"
    )
    add("--containing", default="", metavar="REGEX", help="root them in the rules that hold this")
    add("--aggregates", action="store_true", help="aggregate functions over random groups of records")
    add("--examples", nargs="*", metavar="FUNCTION", help="Spark's documented examples, by default all")
    add("--file", type=argparse.FileType(encoding="utf-8"), help="an expression or a case a line; - is stdin")
    add("--timezone", help="the session's time zone")
    add("--ask", action="store_true", help="only print Spark's answers")
    add("--errors", action="store_true", help="also list failures whose error classes differ")
    add("--show", type=int, default=40, help="how many differences of each kind to list")
    add("--save", type=Path, metavar="FILE", help="add the cases that differ, with Spark's answers, to FILE")
    add("--save-all", action="store_true", help="with --save, add those that agree too")
    add("--python", default=".spark/venv/bin/python", help="a Python that has pyspark")
    return parser.parse_args()


def questions(options: argparse.Namespace, grammar: Grammar, oracle: Oracle) -> list[dict]:
    if options.file:
        lines = filter(None, map(str.strip, options.file))
        cases = [json.loads(line) if line[0] == "{" else {"expr": line, "record": {}} for line in lines]
    elif options.examples is not None:
        names = options.examples or [name for name in all_functions() if name.isidentifier()]
        texts = [text for name in names for text in oracle.examples(name) if not VARYING.search(text)]
        cases = [{"expr": text, "record": {}} for text in dict.fromkeys(texts)]
    elif options.aggregates:
        cases = groups.cases(options.seed, options.count)
    else:
        cases = grammar.cases(options.seed, options.count, options.area, options.containing, options.depth)
    zone = {"timezone": options.timezone} if options.timezone else {}
    return [{key: case[key] for key in CASE_KEYS if key in case} | zone for case in cases]


def describe(case: dict) -> str:
    if "error" in case:
        spark = f"[{case['error']}] {' '.join(case['message'].split())[:200]}"
    else:
        spark = f"{case['json'][:400]}  {case['type']}"
    given = json.dumps(case.get("rows") or case["record"], ensure_ascii=False)
    return f"{case['expr']}   {given}\n    Spark:    {spark}"


def save(path: Path, cases: list[dict]) -> None:
    lines = path.read_text("utf-8").split("\n") if path.exists() else []
    for case in cases:
        kept = {"group": path.stem} | {key: value for key, value in case.items() if key != "message"}
        lines.append(json.dumps(kept, ensure_ascii=False))
    path.write_text("".join(f"{line}\n" for line in dict.fromkeys(lines) if line), "utf-8")


def main() -> int:
    grammar = Grammar()
    options = arguments(grammar)
    null_types = {name: sql_type for name, (_, sql_type, _) in grammar.fields.items()}
    found = defaultdict(list)
    with Oracle(options.python) as oracle:
        for question in questions(options, grammar, oracle):
            case = question | oracle.answer(question, {} if "rows" in question else null_types)
            if options.ask:
                print(describe(case))
                continue
            kind, answer = judge(case)
            # A table's null has its column's type. JSON's has none, and Spark may then answer otherwise.
            if kind in (Kind.DIFFERENT, Kind.REFUSED) and None in case.get("record", {}).values():
                untyped = question | oracle.answer(question, {})
                if judge(untyped).kind in (Kind.SAME, Kind.OTHER_ERROR):
                    kind = Kind.UNTYPED_NULL
            found[kind].append((case, answer))

    agreeing = (Kind.SAME, Kind.OTHER_ERROR)
    for kind in Kind:
        if kind not in agreeing or (kind is Kind.OTHER_ERROR and options.errors):
            for case, answer in sorted(found[kind], key=lambda pair: len(pair[0]["expr"]))[: options.show]:
                print(f"{kind.name} {describe(case)}\n    Tailrace: {answer[:600]}")
    if total := sum(map(len, found.values())):
        failing = sum("error" in case for pairs in found.values() for case, _ in pairs)
        print(f"\n{total} cases, of which Spark fails {failing}")
        for kind in Kind:
            print(f"{len(found[kind]):6} {len(found[kind]) / total:7.2%}  {kind.value}")
    if options.save:
        kinds = [Kind.REFUSED, Kind.DIFFERENT, Kind.CRASHED, *(agreeing if options.save_all else ())]
        save(options.save, [case for kind in kinds for case, _ in found[kind]])
    return 1 if found[Kind.DIFFERENT] or found[Kind.CRASHED] else 0


if __name__ == "__main__":
    sys.exit(main())
