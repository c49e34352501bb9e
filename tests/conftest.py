import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from stg.data.clip import Clip
from stg.data.video import write_mp4

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Tests never touch the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def reference():
    """The folder of third-party files, which are not part of this repository."""
    if not os.environ.get("STG_REFERENCE_DATA"):
        pytest.skip("STG_REFERENCE_DATA is not set")
    return Path(os.environ["STG_REFERENCE_DATA"]).resolve()


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """family -> the folder of a tiny checkpoint with random weights."""
    from benchmarks.checkpoints import save_random_checkpoint

    @cache
    def folder(family):
        return str(save_random_checkpoint(family, tmp_path_factory.mktemp(family)))

    return folder


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Twelve seconds of changing colour blocks, at 4 fps."""
    path = tmp_path_factory.mktemp("video") / "blocks.mp4"
    blocks = np.random.default_rng(0).integers(0, 255, (48, 6, 8, 3), np.uint8)
    write_mp4(path, ((i / 4, x.repeat(16, 0).repeat(16, 1)) for i, x in enumerate(blocks)), 4)
    return Clip(path)
