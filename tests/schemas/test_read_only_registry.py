from worker.schemas.registry import ReadOnlyRegistry, SchemaText


def test_a_schema_that_is_added_again_keeps_its_id_and_is_the_latest():
    registry, first, second = ReadOnlyRegistry(), SchemaText("AVRO", '"int"'), SchemaText("AVRO", '"long"')
    ids = [registry.add("subject", schema) for schema in (first, second, first)]
    assert registry.latest("subject") == ids[0] == ids[2]
    assert [*map(registry.schema, ids)] == [first, second, first]
