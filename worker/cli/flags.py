"""The command-line flags that override settings. Each takes its name, type and help from the setting."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from worker.config.settings import Settings

# The flags' values, by setting name. A flag that was not given is None.
Flags: TypeAlias = dict[str, Any]
Command: TypeAlias = Callable[..., None]

CONNECTION = ("bootstrap_servers", "schema_registry_url", "client_properties")

_SHORT_NAMES = {"bootstrap_servers": ["-b"]}
_PATHS = ("client_properties", "secrets_dir", "policy")


def settings_flags(*names: str) -> Callable[[Command], Command]:
    """Gives a command a flag for each of these settings. Their values arrive in its parameter `flags`."""

    def add_flags(command: Command) -> Command:
        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in names}
            command(flags=flags, **arguments)

        declared = [
            parameter
            for parameter in inspect.signature(command).parameters.values()
            if parameter.name != "flags"
        ]
        with_flags.__signature__ = inspect.Signature([*declared, *map(_parameter, names)])  # type: ignore[attr-defined]
        return with_flags

    return add_flags


def _parameter(name: str) -> inspect.Parameter:
    setting = Settings.model_fields[name]
    kind = Path if name in _PATHS else setting.annotation if setting.annotation in (bool, int) else str
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        *_SHORT_NAMES.get(name, ()),
        help=(setting.description or "").replace("`", ""),
        rich_help_panel="Settings (each is also a TAILRACE_ variable)",
        show_default=False,
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )
