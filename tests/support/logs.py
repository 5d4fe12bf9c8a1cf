"""A running job whose log the test itself writes."""

from sqlmodel import delete, select

from app.jobs import tails
from app.jobs.models import Job, KeptLog, Run
from app.remote.client import Chunk
from tests.support.waiting import eventually


class PuppetJob:
    def __init__(self, member, home):
        self.member, self._home = member, home
        job = member.submit("until [ -e go ]; do sleep 0.05; done", name="train")
        self.job = member.wait_for(job, "running")
        self.id, self.url = job["id"], f"/jobs/{job['id']}"
        [self.log] = eventually(lambda: list(home.parent.glob("**/logs/train-*.out")))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()

    def write(self, data, mode="ab", suffix=".out"):
        with self.log.with_suffix(suffix).open(mode) as file:
            file.write(data.encode() if isinstance(data, str) else data)

    def release(self):
        (self._home / "go").touch()

    def finish(self, *, keep):
        """Let it end, with or without a kept end of its log."""
        self.release()
        self.member.finish(self.job)
        eventually(lambda: not self._stored().to_examine)
        with self.member.portal.db.writing() as session:
            session.exec(delete(KeptLog))
            if keep:
                data = self.log.read_bytes()
                whole = Chunk(0, data, len(data))
                run = session.exec(select(Run)).one()
                tails.keep(session, run, "stdout", whole.between(len(data) - tails.KEPT, len(data)))

    def _stored(self):
        with self.member.portal.db.reading() as session:
            return session.get(Job, self.id)


def numbered(count, start=1):
    """Lines that each say which they are."""
    return "".join(f"line {number} of the log\n" for number in range(start, start + count))
