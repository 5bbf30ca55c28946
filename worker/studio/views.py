"""Renders the three regions of the studio's page for the place that its address names."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from worker.authoring.journey import journey
from worker.authoring.json_evaluator import JsonEvaluator
from worker.records.errors import RecordError
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.studio import records
from worker.studio.fields import field_details
from worker.studio.templating import render
from worker.studio.workspace import Run, Workspace

PAGE_ROWS = 50


def regions(workspace: Workspace, place: Mapping[str, str], undoable: str | None) -> dict[str, str]:
    run, view = workspace.run, "records" if place.get("view") == "records" else "fields"
    top = render("top.html", workspace=workspace, run=run, view=view, undoable=undoable)
    if run is None:
        return {"top": top, "main": render("mistakes.html", mistakes=workspace.mistakes), "detail": ""}
    values = (_records if view == "records" else _fields)(run, place)
    values |= {"run": run, "records": records}
    main, detail = render(f"{view}.html", **values), render(f"{view}_detail.html", **values)
    return {"top": top, "main": main, "detail": detail}


def number_in(place: Mapping[str, str], name: str, count: int) -> int | None:
    """The position that a place gives for one of `count` things, unless there is no such thing."""
    text = place.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 10 and int(text) < count else None


def _fields(run: Run, place: Mapping[str, str]) -> dict[str, Any]:
    output = number_in(place, "output", len(run.diagrams))
    return {"field": None} if output is None else field_details(run, output, place.get("field", ""))


def _records(run: Run, place: Mapping[str, str]) -> dict[str, Any]:
    fates, only = [*map(records.fate, run.results)], place.get("only", "")
    listed = [index for index, fate in enumerate(fates) if only in ("", fate)]
    chosen = number_in(place, "record", len(fates))
    if chosen is None and listed:
        chosen = listed[0]
    start = listed.index(chosen) // PAGE_ROWS * PAGE_ROWS if chosen in listed else 0
    lines = {result.sample.line: index for index, result in enumerate(run.results)} if run.findings else {}
    return {
        "counts": Counter(fates),
        "only": only,
        "listed": listed,
        "start": start,
        "size": PAGE_ROWS,
        "chosen": chosen,
        "findings": [(text, lines.get(line) if line else None) for text, line in run.findings],
        "plots": list(records.plots(run.results)),
        "legs": [] if chosen is None else journey(run.engine, run.results, chosen),
    }


def evaluated(run: Run, expression: str, record: str) -> dict[str, str]:
    """What `tailrace eval` would say, in the pipeline's time zone and with its secret."""
    pipeline = run.engine.plan.pipeline
    # No variables, or the page could read the environment's secrets.
    dialect = Dialect(pipeline.case_sensitive, pipeline.timezone, run.setup.secret, variables={})
    try:
        evaluator = JsonEvaluator(expression, dialect)
        return {"value": evaluator.result(record.encode(errors="replace")).decode()}
    except ExpressionError as error:
        return {"error": error.explained(expression)}
    except RecordError as error:
        return {"error": str(error)}
