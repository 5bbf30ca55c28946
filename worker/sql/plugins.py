"""Imports the modules that hold users' own functions. Only the environment names them, never a pipeline."""

import os
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from worker.records.errors import SetupError

if TYPE_CHECKING:
    from worker.sql.declare import SqlFunction

SETTING = "TAILRACE_PLUGINS"
ENTRY_POINT_GROUP = "tailrace.plugins"

REGISTERED: "dict[str, SqlFunction]" = {}


def find(name: str) -> "SqlFunction | None":
    if name not in REGISTERED:
        load_plugins()
    return REGISTERED.get(name)


@cache
def load_plugins() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        _load(entry.module, entry.load)
    for module in filter(None, map(str.strip, setting(SETTING).split(","))):
        if (folder := str(Path.cwd())) not in sys.path:
            sys.path.append(folder)  # Last, so that no file there takes the place of a library.
        _load(module, partial(import_module, module))


def setting(name: str) -> str:
    """One variable, read without the other settings, which take longer to load than a small command runs."""
    if os.environ.get(name) or not Path(".env").is_file():
        return os.environ.get(name, "")
    from dotenv import dotenv_values

    with Path(".env").open(encoding="utf-8-sig", errors="replace") as stream:
        return dotenv_values(stream=stream).get(name) or ""


def _load(module: str, load: Callable[[], object]) -> None:
    try:
        load()
    except SetupError as mistake:
        cause = str(mistake)
    except ModuleNotFoundError as error:
        cause = f"there is no module {error.name}; name it as `import` does, and install it or set PYTHONPATH"
    except (Exception, SystemExit) as error:  # Its text could hold a secret.
        cause = f"it raised {type(error).__name__}; run `python -c 'import {module}'` to see why"
    else:
        return
    raise SetupError(f"the plugin {module} does not load: {cause}")
