import socket
import ssl

import pytest
import trustme

from capmox_py.webhooks.app import MAX_BODY_MIB, create_app
from capmox_py.webhooks.registration import VALIDATE_PATHS
from tests.api.builders import OLD, a_host
from tests.webhooks.serving import issue_certificate, serving


def shake_hands(server, authority):
    context = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as plain:
        context.wrap_socket(plain, server_hostname="127.0.0.1").close()


def test_a_new_certificate_is_served_without_a_restart_but_half_of_one_is_not(tmp_path):
    first = issue_certificate(tmp_path)
    with serving(tmp_path) as server:
        trustme.CA().issue_cert("127.0.0.1").private_key_pem.write_to_path(tmp_path / "tls.key")
        shake_hands(server, first)

        shake_hands(server, issue_certificate(tmp_path))
        with pytest.raises(ssl.SSLCertVerificationError):
            shake_hands(server, first)


def test_a_connection_that_says_nothing_holds_up_no_other(tmp_path):
    authority = issue_certificate(tmp_path)
    with serving(tmp_path) as server, socket.create_connection(("127.0.0.1", server.port)) as silent:
        shake_hands(server, authority)
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):  # still open, so nobody waited for it to time out
            silent.recv(1)


@pytest.mark.parametrize("path", ["/convert", VALIDATE_PATHS["ProxmoxMachine"]])
@pytest.mark.parametrize("body", [b"", b"[]", b'{"request": {}}', b"\xff"])
def test_what_is_no_review_is_a_bad_request(path, body):
    response = create_app().test_client().post(path, data=body)
    assert (response.status_code, response.json["message"][:12]) == (400, "not a review")


def test_a_body_over_the_limit_is_refused_unread():
    declared = {"CONTENT_LENGTH": str(MAX_BODY_MIB * 2**20 + 1)}
    response = create_app().test_client().post("/convert", environ_overrides=declared)
    assert (response.status_code, response.json["message"]) == (413, "a review may have at most 64 MiB")


def test_a_failed_conversion_says_why():
    review = {"request": {"uid": "1", "desiredAPIVersion": OLD, "objects": [a_host()]}}
    result = create_app().test_client().post("/convert", json=review).json["response"]["result"]
    assert result == {"status": "Failure", "message": f"there is no kind 'ProxmoxHost' in '{OLD}'"}
