import pytest

from tests.support.stub import serving


@pytest.fixture
def stub():
    with serving() as server:
        yield server
