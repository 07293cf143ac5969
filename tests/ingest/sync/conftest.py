from contextlib import ExitStack

import pytest

from tests.replay.harness import Replay


@pytest.fixture
def replay(tmp_path, monkeypatch):
    with ExitStack() as servers:
        yield Replay(tmp_path / "index", monkeypatch, servers)
