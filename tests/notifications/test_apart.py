import asyncio
import os
import subprocess
import sys
import time

import pytest

from app.errors import Unavailable
from app.notifications import apart

pytestmark = pytest.mark.usefixtures("real_processes")


def test_a_call_that_hangs_is_stopped(monkeypatch):
    monkeypatch.setattr(apart, "DEADLINE", 0.1)

    with pytest.raises(Unavailable, match="no answer in time"):
        asyncio.run(apart.call(time.sleep, 600))


def test_a_crash_is_reported_without_its_words():
    with pytest.raises(Unavailable, match=r"^Sending failed with ValueError\.$"):
        asyncio.run(apart.call(int, "s3cr3t"))
    with pytest.raises(Unavailable, match="status 9"):
        asyncio.run(apart.call(os._exit, 9))


def test_the_portal_itself_does_not_load_apprise():
    check = "import sys, app.cli; sys.exit('apprise' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
