"""Every format, by the name that pipeline files use."""

from collections import ChainMap

from worker.formats.avro.format import Avro
from worker.formats.base import Format
from worker.formats.connect.format import ConnectJson
from worker.formats.json.format import Json
from worker.formats.json_schema.format import JsonSchema
from worker.formats.message_keys import BytesKeys, TextKeys
from worker.formats.protobuf.format import Protobuf

FORMATS: dict[str, Format] = {
    format.name: format for format in (Json(), Avro(), Protobuf(), ConnectJson(), JsonSchema())
}
KEY_FORMATS = ChainMap[str, Format](FORMATS, {format.name: format for format in (TextKeys(), BytesKeys())})
