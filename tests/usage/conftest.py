import pytest

from app.accounts.models import Role
from tests.support.usage import History


@pytest.fixture(autouse=True)
def _zurich(monkeypatch):
    monkeypatch.setenv("BATCHDECK_TIME_ZONE", "Europe/Zurich")


@pytest.fixture
def prof(portal):
    return portal.add_person("prof", Role.SUPERVISOR, "lab")


@pytest.fixture
def history(portal):
    return History(portal)
