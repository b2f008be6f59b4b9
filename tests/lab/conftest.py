import pytest

from capmox_py.cli import lab
from tests.controllers.conftest import logs, stepped

__all__ = ["logs", "stepped"]


@pytest.fixture(autouse=True)
def _spare_this_process(monkeypatch):
    """For the tests that call the command in pytest's own process, whose signals and log must stay as they are."""
    monkeypatch.setattr(lab, "interrupt_on_signal", lambda: None)
    monkeypatch.setattr(lab, "configure_logging", lambda *_: None)
