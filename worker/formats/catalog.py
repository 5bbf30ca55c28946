"""Every format, by the name that pipeline files use."""

from collections import ChainMap

from worker.formats.avro.format import Avro
from worker.formats.base import Format
from worker.formats.connect.format import ConnectJson
from worker.formats.json.format import Json
from worker.formats.json_schema.format import JsonSchema
from worker.formats.plain import NUMBERS, Bytes, Text
from worker.formats.protobuf.format import Protobuf

FORMATS: dict[str, Format] = {
    format.name: format
    for format in (Json(), Avro(), Protobuf(), ConnectJson(), JsonSchema(), Text(), Bytes())
}
# The formats whose values have fields of their own.
RECORD_FORMATS = {name: format for name, format in FORMATS.items() if not format.is_plain}
KEY_FORMATS = ChainMap[str, Format](FORMATS, {format.name: format for format in NUMBERS})
