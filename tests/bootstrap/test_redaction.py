import base64

import pytest

from capmox_py.bootstrap.redaction import redact

PAYLOAD = b"""#cloud-config
write_files:
  - path: /run/kubeadm/join.yaml
    content: |
      token: abcdef.0123456789abcdef
runcmd: [login --password=hunter2]
"""


@pytest.mark.parametrize("secret", ["abcdef.0123456789abcdef", "0123456789abcdef", "hunter2", "--password=hunter2"])
def test_a_value_of_the_payload_is_taken_out(secret):
    assert redact(f"Command: ['{secret}'] failed.", PAYLOAD) == "Command: ['[redacted]'] failed."


def test_what_says_where_the_fault_lies_stays():
    message = "write_files: cannot open /run/kubeadm/join.yaml; Runparts: 1 failures (runcmd) in 1 attempted commands"
    assert redact(message, PAYLOAD) == message


def test_a_secret_that_the_payload_holds_in_base64_is_known_by_its_looks():
    assert redact("bad token k3x9q0w2e7r4t6y1", base64.b64encode(b"k3x9q0w2e7r4t6y1")) == "bad token [redacted]"
