"""Reads the text of a schema from a user's file."""

import json
from pathlib import Path

from worker.records.errors import SetupError

MAX_BYTES = 1 << 20


def read_schema_text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise SetupError(f"{file} is larger than 1 MiB; name a schema's file")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise SetupError(f"{file} cannot be read ({error.strerror}); check its path") from None
    except UnicodeDecodeError:
        raise SetupError(f"{file} is not text; save the schema as UTF-8") from None
