import signal
from types import SimpleNamespace

import pytest

from tests.contract.schema import check_calls
from tests.images import a_qcow2, serving, sha256
from tests.onboarding.bare import a_bare_proxmox, set_up


@pytest.fixture(autouse=True)
def _own_signal_handlers():
    """The commands run in this process, and install handlers of their own."""
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.fixture
def pve(request):
    """Parametrise it indirectly with keys of the lab file."""
    with a_bare_proxmox(**getattr(request, "param", {})) as simulator:
        yield simulator
        check_calls(simulator)


@pytest.fixture
def env(pve):
    return set_up(pve)


@pytest.fixture
def image(tmp_path):
    data = a_qcow2(20)
    (path := tmp_path / "kube_1.34.qcow2").write_bytes(data)
    with serving(tmp_path) as url:
        yield SimpleNamespace(path=path, url=f"{url}/{path.name}", checksum=f"sha256:{sha256(data)}")
