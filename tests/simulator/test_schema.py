"""The simulator's own tables, held against the API schema that Proxmox publishes."""

import json
import os
import re
from pathlib import Path

import pytest

from capmox_py.lab.pve import options, routing
from tests.contract.schema import UNPUBLISHED


@pytest.fixture(params=[8, 9])
def published(request):
    if "PVE_API_SCHEMA" not in os.environ:
        pytest.skip("PVE_API_SCHEMA is not set")
    paths = json.loads(Path(os.environ["PVE_API_SCHEMA"]).read_text())[f"pve{request.param}"]
    routes = [route for route in routing.ROUTES if route.template not in UNPUBLISHED]
    return request.param, [(route, paths[route.template][route.method]) for route in routes]


def test_parameters_have_the_published_types_and_limits(published):
    version, routes = published
    for route, method in routes:
        theirs = method["parameters"].get("properties", {})
        assert {name for name, their in theirs.items() if not their.get("optional")} <= route.fields.keys()
        for name, field in route.fields.items():
            their = theirs.get(name) or theirs.get(re.sub(r"\d+$", "[n]", name))
            where = (route.method, route.template, name)
            assert (their is not None) == (field.since <= version), where
            if their:
                words = set(field.of_version(version).enum)
                ours = field.type, field.required, field.minimum, field.maximum, field.max_length, words
                limits = [None if key not in their else int(their[key]) for key in ("minimum", "maximum", "maxLength")]
                assert ours == (their["type"], not their.get("optional"), *limits, set(their.get("enum", ()))), where


def test_every_vm_option_is_known(published):
    [method] = [method for route, method in published[1] if route.method == "PUT" and route.template.endswith("config")]
    names = {name.replace("[n]", "0") for name in method["parameters"]["properties"]}
    assert names - options.OPTIONS.keys() == {"node", "vmid", "delete", "revert", "force", "digest", "skiplock"}


def test_declared_privileges_and_workers_are_the_published_ones(published):
    for route, method in published[1]:
        assert route.protected == bool(method.get("protected")), route.template
        check = method["permissions"].get("check")
        assert bool(route.needs) == bool(check), route.template
        if isinstance(route.needs, tuple) and check[0] == "perm":
            assert route.needs == (check[1], "|".join(check[2])), route.template
