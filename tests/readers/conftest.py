import pytest
from gating import Gate


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    opened = Gate(tmp_path_factory.mktemp("gate"))
    yield opened
    opened.engine.close()
