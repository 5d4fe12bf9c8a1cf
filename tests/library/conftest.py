import pytest

from app.accounts.models import Role


@pytest.fixture
def sue(portal):
    """The supervisor of alice and bob."""
    return portal.add_person("sue", Role.SUPERVISOR, group="lab")
