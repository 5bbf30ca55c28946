"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

PipelineFile: TypeAlias = Annotated[Path, typer.Argument(metavar="PIPELINE", help="The pipeline file.")]
PipelineFiles: TypeAlias = Annotated[
    list[Path], typer.Argument(metavar="PIPELINE...", help="Pipeline files.")
]
RecordsFile: TypeAlias = Annotated[
    Path | None, typer.Argument(help="One record a line. Standard input by default.")
]
