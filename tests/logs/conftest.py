import pytest

from tests.support.logs import PuppetJob


@pytest.fixture
def puppet(on_box, box):
    with PuppetJob(on_box, box.home) as puppet:
        yield puppet
