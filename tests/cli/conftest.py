import pytest

from tests.cli.builders import a_simulator


@pytest.fixture(scope="module")
def env():
    """Leads to the sample datacenter, which the commands must leave as it is."""
    with a_simulator() as simulator:
        yield simulator.env()
        assert not simulator.calls.matching("WRITE", "*")


@pytest.fixture
def pve():
    """For a test that changes the datacenter."""
    with a_simulator() as simulator:
        yield simulator
