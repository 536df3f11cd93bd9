import pytest

from tests.annotation.service import running
from tests.annotation.support import mined


@pytest.fixture
def store(tmp_path):
    return mined(tmp_path)


@pytest.fixture
def service(monkeypatch):
    for variable in ("DEEPSEEK_API_KEY", "FLOORJAX_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    with running() as started:
        yield started
