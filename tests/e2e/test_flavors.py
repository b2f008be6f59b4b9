"""A shipped flavor in the lab, whose providers the suite on the real Cluster API does not have."""

import yaml

from tests.lab.running import running_lab
from tests.release.files import PROJECT, read
from tests.release.test_templates import REQUIRED


def test_the_lab_takes_the_talos_flavor(tmp_path):
    variables = REQUIRED | {"WORKER_MACHINE_COUNT": "1", "CONTROL_PLANE_MACHINE_COUNT": "1", "MEMORY_MIB": "4096"}
    variables |= {"TEMPLATE_TAGS": "[k8s, ubuntu]"}  # the sample datacenter's template
    objects = read(PROJECT / "config/templates/cluster-template-talos.yaml", **variables)
    with running_lab(tmp_path / "lab") as lab:
        lab.shell("kubectl", f"--cache-dir={tmp_path}", "apply", "-f-", stdin=yaml.safe_dump_all(objects))
        lab.until_provisioned(2)
