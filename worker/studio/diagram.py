"""Lays an output of the inventory out as rows, with wires from the input's fields to the output's."""

from dataclasses import dataclass, field
from typing import NamedTuple

from worker.authoring.inventory import Json

# The inventory's notes on these parts of a message are drawn as fields.
_PARTS = {"the key": "_kafka.key", "the headers": "_kafka.headers", "the timestamp": "_kafka.timestamp"}


class Wire(NamedTuple):
    source: str
    rows_down: int  # From the output field's row to the source's.
    tone: str


@dataclass
class Row:
    source: str | None = None
    target: Json | None = None  # An entry of the inventory.
    tone: str = ""
    wires: list[Wire] = field(default_factory=list)


class Diagram(NamedTuple):
    output: Json
    rows: list[Row]
    notes: list[Json]

    @property
    def targets(self) -> list[Row]:
        return [row for row in self.rows if row.target]


def source_name(source: Json) -> str:
    return f"{source['table']}: {source['field']}" if source["table"] else str(source["field"])


def diagram(output: Json) -> Diagram:
    """Each source stands beside the first field that is made of it, so most wires are straight."""
    parts = [_part(note) for note in output["notes"] if note["about"] in _PARTS]
    rows: list[Row] = []
    places: dict[str, int] = {}
    for entry in [*output["fields"], *sorted(output["message"] + parts, key=lambda part: part["field"])]:
        is_removed = entry["treatment"] == "removed"
        names = [entry["field"]] if is_removed else [*map(source_name, entry["sources"])]
        unplaced = [name for name in dict.fromkeys(names) if is_removed or name not in places]
        here = len(rows)
        rows += [Row(name) for name in unplaced] or [Row()]
        places = {name: here + index for index, name in enumerate(unplaced)} | places
        rows[here].target, rows[here].tone = entry, _tone(entry)
        rows[here].wires = [
            Wire(name := source_name(source), places[name] - here, _source_tone(source))
            for source in entry["sources"]
        ]
    return Diagram(output, rows, [note for note in output["notes"] if note["about"] not in _PARTS])


def _part(note: Json) -> Json:
    name, is_kept = _PARTS[note["about"]], note["treatment"] == "kept"
    itself = {"field": name, "table": None, "treatment": "kept", "how": "as it is", "hidden": False}
    return {"field": name, "treatment": note["treatment"], "how": note["how"], "sources": [itself] * is_kept}


def _source_tone(source: Json) -> str:
    if source["hidden"]:
        return "hidden"
    return "plain" if source["treatment"] in ("kept", "decrypted") else "changed"


def _tone(entry: Json) -> str:
    """The colour of an entry, which follows the inventory's own label."""
    if (label := entry["treatment"]) == "removed":
        return "removed"
    if label in ("kept", "renamed", "decrypted"):
        return "plain"
    return "changed" if label in ("replaced", "added", "computed", "unknown") else "hidden"
