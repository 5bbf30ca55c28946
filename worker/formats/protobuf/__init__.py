"""Protobuf. Only `format` and `indexes` may be imported without the extra."""
