import pytest

from tests.guide.runner import Runner


@pytest.fixture(scope="session")
def runner():
    with Runner() as runner:
        yield runner
