import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def isolated_user_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRACEFIX_INDEX", str(tmp_path_factory.mktemp("default") / "index"))
        patch.setenv("TRACEFIX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("TRACEFIX_DATA"):
        pytest.skip("needs real threads: set TRACEFIX_DATA to the folder with corpus/, judged/ and samples/")
    return Path(os.environ["TRACEFIX_DATA"]).resolve()
