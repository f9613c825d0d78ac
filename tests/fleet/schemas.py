"""Checks JSON against the server's OpenAPI file."""

import json

import jsonschema

from support.paths import ROOT

SPEC = json.loads((ROOT / "src/fleet/hub/openapi.json").read_text())
OPERATIONS = {
    (method.upper(), path): operation
    for path, item in SPEC["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}


def closed(schema):
    """A key that the file lacks is a fault here, unless the file says that there are more."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        **({"additionalProperties": False} if "properties" in schema else {}),
        **{key: closed(value) for key, value in schema.items()},
    }


COMPONENTS = closed(SPEC["components"])


def assert_valid(schema, value):
    jsonschema.Draft202012Validator({**closed(schema), "components": COMPONENTS}).validate(value)


def assert_fits(method, path, reply):
    """`path` is as in the file, and `reply` is the JSON of a success."""
    assert_valid(OPERATIONS[method, path]["responses"]["200"]["content"]["application/json"]["schema"], reply)
