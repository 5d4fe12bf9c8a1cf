import pytest

from tests.support.files import Files


@pytest.fixture
def files(on_box, box):
    return Files(on_box, box.home)
