import pytest


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export"


@pytest.fixture(scope="session")
def reused_file(tmp_path_factory):
    return tmp_path_factory.mktemp("examples") / "export"
