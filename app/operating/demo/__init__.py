"""A throw-away portal with sample data, for judging Batchdeck before anyone connects."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar

from pydantic_settings import PydanticBaseSettingsSource

from app.clusters.profiles import Profiles
from app.db import Database
from app.operating.demo import lab
from app.settings import Settings

HEARD_EVERY = 30.0


class DemoSettings(Settings):
    """Deaf to BATCHDECK_* variables, which name the real portal's folder, secret and mail relay."""

    is_demo: ClassVar[bool] = True

    @classmethod
    def settings_customise_sources(
        cls, *_: Any, **sources: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (sources["init_settings"],)


@contextmanager
def settings_for(port: int) -> Iterator[Settings]:
    with tempfile.TemporaryDirectory(prefix="batchdeck-demo-") as folder:
        # Ports share cookies, so under 127.0.0.1 it would sign people out of the real portal.
        url = f"http://localhost:{port}"
        yield DemoSettings(data_dir=Path(folder), port=port, url=url, chat_schemes=())


@contextmanager
def sample_lab(settings: Settings, password_hash: str) -> Iterator[None]:
    """Fills the database, and keeps its records from being reported as stale."""
    with closing(Database(settings)) as db:
        with db.writing() as session:
            lab.found(session, Profiles(settings), password_hash)
        over = threading.Event()

        def keep_fresh() -> None:
            while not over.wait(HEARD_EVERY):
                with db.writing() as session:
                    lab.mark_as_heard(session)

        (thread := threading.Thread(target=keep_fresh)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()
