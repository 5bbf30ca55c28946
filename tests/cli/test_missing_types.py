import json
from pathlib import Path

import pytest


@pytest.mark.parametrize("format", ["avro", "connect-json"])
def test_check_names_the_field_that_a_format_has_no_type_for(tailrace, format):
    inner = {"properties": {"id": {"type": "string"}, "extra": {}}, "additionalProperties": False}
    Path("s.json").write_text(json.dumps({"properties": {"a": {"type": "string"}, "order": inner}}))
    Path("p.yaml").write_text(
        "name: p\ninput: {topic: in, format: json-schema, schema: s.json}\n"
        f"outputs: [{{topic: out, format: {format}}}]\n"
    )
    status, _, err = tailrace("check", "p.yaml")
    assert status == 2 and "field order.extra: " in err
