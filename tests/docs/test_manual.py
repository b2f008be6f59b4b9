"""Runs the manual's examples, and follows its links."""

import re
import shlex

import pytest
import typer
import yaml

from capmox_py.api.kinds import CLUSTER_SCOPED
from capmox_py.cli.main import app
from capmox_py.kube import capi
from tests.cli.builders import placed, run
from tests.docs.pages import PAGES, PROJECT, blocks


def objects_in(page):
    return [obj for block in blocks(page, "yaml") for obj in yaml.safe_load_all(block) if "apiVersion" in obj]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"


def test_every_command_and_flag_exists():
    commands = typer.main.get_command(app).commands
    calls = [
        call for page in PAGES for call in re.findall(r"(?:^|`|\| )capmox-py (\w+)([^`#\n]*)", page.read_text(), re.M)
    ]
    calls = [(name, rest) for name, rest in calls if name in commands or "--" in rest]
    assert len(calls) > 20
    for name, rest in calls:
        command = getattr(commands[name], "commands", {}).get(next(iter(rest.split()), ""), commands[name])
        flags = {flag for parameter in command.params for flag in parameter.opts} | {"--help"}
        assert set(re.findall(r"(?<= )--?[a-z][\w-]*", rest)) <= flags, (name, rest)


def test_the_api_server_accepts_every_manifest(kube, namespace):
    objects = [obj for page in PAGES for obj in objects_in(page)]
    assert len(objects) > 8
    for obj in objects:
        resource = capi.infrastructure(obj["kind"], namespaced=obj["kind"] not in CLUSTER_SCOPED)
        if obj["kind"] == capi.MACHINE_HEALTH_CHECK.kind:
            resource = capi.MACHINE_HEALTH_CHECK
        obj["metadata"] |= {"name": f"{obj['metadata']['name']}-{namespace}"}
        obj["metadata"] |= {"namespace": namespace} if resource.namespaced else {}
        kube.create(resource, obj, dry_run=True)


def test_the_machines_of_the_manual_find_a_host_in_the_sample_datacenter():
    manifests = yaml.safe_dump_all(objects_in(PROJECT / "docs/machines.md"))
    lab = PROJECT / "capmox_py/lab/pve/sample.yaml"
    result = run({}, "plan", "-f", "-", "-o", "json", "--simulate", lab, stdin=manifests)
    assert list(placed(result).values()) == ["pve1", "pve1"]


def test_the_readmes_plan_shows_a_machine_that_would_wait(monkeypatch):
    monkeypatch.chdir(PROJECT)
    [command] = [block for block in blocks(PAGES[0], "sh") if block.startswith("capmox-py plan")]
    result = run({}, *shlex.split(command)[1:])
    assert (result.exit_code, "0/4 hosts fit" in result.stdout) == (1, True)
