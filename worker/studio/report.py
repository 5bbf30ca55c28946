"""Builds the page of `explain --html`: one file that loads nothing, runs no script and holds no record."""

from worker.authoring.inventory import inventory
from worker.planning.erasability import ways_to_erase
from worker.planning.plan import Plan
from worker.schemas.model import Schema
from worker.studio.diagram import diagram
from worker.studio.templating import STATIC, render


def report(plan: Plan, schema: Schema | None, older: str | None, changes: list[str]) -> str:
    """`changes` is what leaves now and did not in the file named `older`, if there is one."""
    listed = inventory(plan, schema)
    return render(
        "report.html",
        inventory=listed,
        diagrams=[*map(diagram, listed["outputs"])],
        erasure=list(ways_to_erase(plan.pipeline)),
        older=older,
        changes=changes,
        style="".join((STATIC / name).read_text("utf-8") for name in ("base.css", "diagram.css")),
    )
