"""All of these tables can be rebuilt from the runs. Their times are seconds since 1970."""

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from app.db import Row

UNKNOWN_MODEL = "unknown"


class AtStart(SQLModel):
    """What a run adds at the second that it starts."""

    jobs: int = 0  # Only a job's first run counts it.
    runs: int = 0
    waited: int = 0


class AtEnd(SQLModel):
    """What a run adds in its last second."""

    ended: int = 0  # It completed or failed, and was its task's last attempt.
    failed: int = 0


class EachSecond(SQLModel):
    """What a run adds for as long as it lasts: thousandths of a GPU or CPU, and MiB.

    These are whole numbers, so that taking a run out of a total leaves no trace of it.
    """

    seconds: int = 0
    unsized: int = 0  # Nobody said what it was given.

    gpu: int = 0
    cpu: int = 0
    ram: int = 0
    gpu_measured: int = 0
    cpu_measured: int = 0
    ram_measured: int = 0
    gpu_used: int = 0
    cpu_used: int = 0
    ram_used: int = 0

    idle_gpu: int = 0
    spare_ram: int = 0
    failed_gpu: int = 0
    failed_cpu: int = 0


class Amounts(AtStart, AtEnd, EachSecond):
    pass


AMOUNTS = tuple(Amounts.model_fields)


class Strand(Row, table=True):
    """Runs that no report tells apart. They are a member's own, or else seen by a watch."""

    person_id: int | None = Field(index=True)
    watch_id: int | None
    cluster_id: int
    login: str
    account: str
    project: str
    template: str
    gpu_model: str


class Entry(Amounts, Row, table=True):
    """A run as it has been added to the totals."""

    __table_args__ = (Index(None, "strand_id", "until", "job_start"), Index(None, "job_id", "seen"))

    strand_id: int
    job_id: int
    seen: bool  # The job is a `SeenJob`.
    job_start: int = Field(index=True)
    start: int
    until: int
    is_open: bool = Field(index=True)  # Still running, so `until` moves on.
    reach: int = Field(index=True)  # From `job_start` to `until`. The largest bounds a search.

    # On a job's first entry, what all of its runs held, by which lists find the largest jobs.
    job_gpu: int = Field(index=True)
    job_cpu: int = Field(index=True)
    job_ram: int = Field(index=True)


class Tile(SQLModel, table=True):
    """A day, a week or a month."""

    __table_args__ = {"sqlite_with_rowid": False}

    until: int = Field(primary_key=True)
    step: str = Field(primary_key=True)
    start: int
    zone: str


class Total(Amounts, table=True):
    """A strand's entries, summed over a tile."""

    __table_args__ = {"sqlite_with_rowid": False}

    strand_id: int = Field(primary_key=True)
    step: str = Field(primary_key=True)
    start: int = Field(primary_key=True)


class Unbooked(SQLModel, table=True):
    """A job whose entries are out of date. Triggers add these, so no writer can forget to."""

    __table_args__ = {"sqlite_with_rowid": False}

    job_id: int = Field(primary_key=True)
    seen: bool = Field(primary_key=True)
