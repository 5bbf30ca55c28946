"""JSON in and out. Numbers keep their spelling, and no error repeats any of the data."""

from worker.formats.json.whole import MAX_DEPTH, decode_record, decode_value
from worker.sql.json_text import encoder

__all__ = ["MAX_DEPTH", "decode_record", "decode_value", "encode_value", "encoder"]

encode_value = encoder()
