from endturn.json_schemas import descendants, subschema

TREE = {
    "$ref": "#/$defs/Tree",
    "$defs": {
        "Tree": {"properties": {"$ref": {"type": "string"}, "kids": {"items": {"$ref": "#/$defs/Tree"}}}},
        "Unused": {"type": "integer"},
        "a/b": {"$ref": "#/$defs/a~1b", "default": {"type": "null"}},
    },
}


def test_a_walk_follows_each_reference_once_and_skips_unused_definitions():
    found = list(descendants(TREE, TREE))
    assert found.count({"type": "string"}) == 1
    assert {"type": "integer"} not in found


def test_a_default_is_data_and_no_schema():
    assert {"type": "null"} not in descendants({"$ref": "#/$defs/a~1b"}, TREE)


def test_a_reference_that_leads_nowhere_stays():
    for reference in ("#/$defs/Gone/x", "#/$ref/x", "other.json", "#/$defs/a~1b"):
        assert subschema({"$ref": reference}, TREE)["$ref"] == reference
