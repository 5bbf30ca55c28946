"""Writes the reference pages and the editors' schema from the declarations. A test notices a stale one."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

import typer
from pydantic import BaseModel

from worker.authoring import cases
from worker.cli.main import COMMANDS, application
from worker.config import spec
from worker.config.outputs import Delivery, Output
from worker.config.settings import PREFIX, Settings
from worker.config.steps import Step
from worker.monitoring.metrics import Metrics
from worker.processors.catalog import PROCESSORS
from worker.sql.aggregates.catalog import ACCUMULATORS
from worker.sql.catalog import all_functions
from worker.sql.limits import MAX_ELEMENTS, MAX_LENGTH
from worker.sql.unsupported import NOT_BUILT, NOT_SCALAR

ROOT = Path(__file__).parent.parent
NOTICE = "<!-- Written by `make docs` from the declarations in the source. -->"


def table(heading: list[str], rows: list[list[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def default_of(field: Any) -> str:
    if field.is_required():
        return "required"
    is_plain = isinstance(field.default, bool | int | float | str)
    if not is_plain:
        return ""
    return code(field.default if isinstance(field.default, str) else json.dumps(field.default))


def keys_of(model: type[BaseModel], only: Any = None) -> str:
    fields = [
        (field.alias or name, field) for name, field in model.model_fields.items() if not only or name in only
    ]
    return table(
        ["Key", "Default", "Meaning"], [[code(n), default_of(f), f.description or ""] for n, f in fields]
    )


def models_in(kind: Any) -> list[type[BaseModel]]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return [kind]
    return list(dict.fromkeys(model for part in get_args(kind) for model in models_in(part)))


def option_tables(kind: Any) -> Iterator[str]:
    """The table of a step's keys, and then one for each key that has keys of its own."""
    for model in models_in(kind):
        yield keys_of(model)
        for name, field in model.model_fields.items():
            if models_in(field.annotation):
                yield f"Under {code(field.alias or name)}:"
                yield from option_tables(field.annotation)


def pipeline_page() -> Iterator[str]:
    def own(model: type[BaseModel]) -> str:
        return keys_of(model, model.model_fields.keys() - Delivery.model_fields.keys())

    yield "# The keys of a pipeline file"
    yield "[Writing pipelines](../pipelines.md) has the rules of the file, its field paths and its outputs."
    yield from ("## At the top", own(spec.Pipeline), "## `input`", keys_of(spec.Input))
    yield from ("## Each of `steps`", "One of the [processors](processors.md), and optionally:")
    yield keys_of(Step, ("when", "name", "description"))
    yield "In place of a step, `include: FILE` stands for [a file of steps](../policy.md#sharing-steps)."
    yield from ("## Each of `outputs`", own(Output))
    yield from ("## On an output, or at the top for all", keys_of(Delivery))
    yield from ("## `dead_letter`", keys_of(spec.DeadLetter), "## `batch`", keys_of(spec.Batching))
    yield from ("## `state`", keys_of(spec.StateOptions), "## `audit`", keys_of(spec.AuditOptions))
    yield from ("## The file of test cases", keys_of(cases.Cases), "Each case:", keys_of(cases.Case))
    yield from (
        "Its input:",
        keys_of(cases.InputMessage),
        "Each of its outputs:",
        keys_of(cases.OutputMessage),
    )


def processors_page() -> Iterator[str]:
    yield "# Processors"
    yield table(["Processor", "Does"], [[f"[`{p.name}`](#{p.name})", p.summary] for p in PROCESSORS.values()])
    for processor in PROCESSORS.values():
        example = processor.example
        step = "- " + example.step.strip().replace("\n", "\n  ")
        yield from (f"## {processor.name}", processor.summary, f"```yaml\n{step}\n```")
        yield f"```text\n{example.before}\n→ {example.after or '(nothing)'}\n```"
        yield from option_tables(processor.options)
        yield processor.details.strip()


def functions_page() -> Iterator[str]:
    yield "# Functions"
    yield "Every example is a test. [Expressions](../expressions.md) has the types, limits and differences."
    functions = sorted(
        {each.names: each for each in all_functions().values()}.values(), key=lambda f: (f.family, f.names)
    )
    for family, members in groupby(functions, key=lambda function: function.family):
        rows = [
            [
                ", ".join(
                    map(
                        code,
                        [
                            each.signature(each.names[0]) if family != "Operators" else each.names[0],
                            *each.names[1:],
                        ],
                    )
                ),
                each.summary,
                "<br>".join(f"{code(expression)} → {code(result)}" for expression, result in each.examples),
            ]
            for each in members
        ]
        yield from (f"## {family}", table(["Function", "Gives", "Example"], rows))
    yield from aggregates_section()
    yield from ("## Not supported", "These are refused by name when the pipeline is loaded.")
    refused = {
        kind.partition(" ")[2].capitalize() + "s": names for kind, names in NOT_SCALAR.items()
    } | NOT_BUILT
    yield table(
        ["Kind", "Functions"], [[kind, " ".join(map(code, names.split()))] for kind, names in refused.items()]
    )


def aggregates_section() -> Iterator[str]:
    yield "## Aggregates"
    yield (
        "These work in the `fields` of an `aggregate` step. Unless a row says otherwise, a function passes "
        "over nulls, and gives null if nothing is left. `FILTER (WHERE condition)` after a call limits it to "
        f"some records. `collect_set` and `count(DISTINCT …)` remember at most {MAX_ELEMENTS:,} values of a "
        f"group, with {MAX_LENGTH:,} characters in all."
    )
    rows = [
        [
            ", ".join(map(code, [kind.signature(), *kind.names[1:]])),
            kind.summary(),
            "<br>".join("{} of {} → {}".format(*map(code, example)) for example in kind.examples()),
        ]
        for kind in ACCUMULATORS
    ]
    yield table(["Function", "Gives", "Example"], rows)


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield (
        "The exit status is 0 when done, 1 after a failure while running, and 2 for a bad pipeline, setting "
        "or usage. `tailrace --install-completion` sets up your shell, and `--version` prints the version."
    )
    group: Any = typer.main.get_command(application(COMMANDS))
    for name in COMMANDS:
        command = group.commands[name]
        text, _, example = command.help.partition("Example: ")
        yield from (f"## {name}", text.strip(), f"```sh\n{example.strip()}\n```")
        own = [each for each in command.params if not getattr(each, "rich_help_panel", None)]
        rows = [
            [code(p.opts[0] if p.opts[0][0] == "-" else p.metavar or p.name.upper()), p.help or ""]
            for p in own
        ]
        yield from [table(["Argument", "Meaning"], rows)] * bool(rows)
        if flags := [code(each.opts[0]) for each in command.params if each not in own]:
            yield f"As flags it also takes these [settings](settings.md): {', '.join(flags)}."


def settings_page() -> Iterator[str]:
    yield "# Settings"
    yield "[Connecting](../connecting.md) says where they come from, and has TLS, SASL and ACLs."
    rows = [
        [
            code(PREFIX + name.upper() + "__*" * (field.default == {})),
            default_of(field),
            field.description or "",
        ]
        for name, field in Settings.model_fields.items()
    ]
    yield table(["Variable", "Default", "Meaning"], rows)


def metrics_page() -> Iterator[str]:
    yield "# Metrics"
    yield "`/metrics` serves these, and the usual `process_*` series. Counts are of what was committed."
    rows = [[code(name), kind, ", ".join(labels), text] for name, kind, labels, text in Metrics().declared]
    yield table(["Metric", "Type", "Labels", "Meaning"], rows)


def generated() -> dict[Path, str]:
    pages = (pipeline_page, processors_page, functions_page, commands_page, settings_page, metrics_page)
    files = {
        ROOT / "docs" / "reference" / f"{page.__name__.removesuffix('_page')}.md": "\n\n".join(
            [NOTICE, *page()]
        )
        for page in pages
    }
    schema = json.dumps(spec.Pipeline.model_json_schema(), indent=1, ensure_ascii=False)
    return {
        file: text + "\n"
        for file, text in (files | {ROOT / "pipelines" / "pipeline.schema.json": schema}).items()
    }


if __name__ == "__main__":
    for file, text in generated().items():
        file.write_text(text, "utf-8")
