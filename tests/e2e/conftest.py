"""What hack/e2e has installed, and the things that are built from it."""

import os
from pathlib import Path

import pytest

from tests.e2e.image import Buildah


@pytest.fixture
def _no_system_cas():
    """These tests run everything as a user does."""


@pytest.fixture(scope="session")
def e2e_cache():
    if "E2E_CACHE" not in os.environ:
        pytest.fail("run these tests with hack/e2e, which installs what they need")
    return Path(os.environ["E2E_CACHE"])


@pytest.fixture(scope="session")
def image(e2e_cache, tmp_path_factory):
    """A container of the image that the Dockerfile builds, on a stand-in for its base."""
    buildah = Buildah(tmp_path_factory.mktemp("buildah"))
    yield buildah.build(e2e_cache / "base/root.tar")
    buildah.remove_all()
