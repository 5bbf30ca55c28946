"""The Protobuf format. Only `format` and `indexes` may be imported without the `protobuf` extra."""
