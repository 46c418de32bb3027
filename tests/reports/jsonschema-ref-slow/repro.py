"""Validate a batch of records against a large schema that is built from local references."""

import jsonschema

kinds = {
    f"kind{n}": {"type": "object", "properties": {f"f{k}": {"type": "integer"} for k in range(6)}}
    for n in range(330)
}
schema = {"type": "array", "items": {"$ref": "#/definitions/kind7"}, "definitions": kinds}
jsonschema.Draft7Validator(schema).validate([{"f0": n} for n in range(1200)])
