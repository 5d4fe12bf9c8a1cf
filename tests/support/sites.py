"""Speaking to a member's scheduler through its contract, over the portal's own link."""

from dataclasses import replace

from app.clusters import connections
from app.clusters.links import Links
from app.clusters.profiles import Profiles
from app.clusters.surveys import Surveys
from app.jobs import drafts
from app.jobs.desk import Desk
from app.spec.job import JobSpec
from tests.support.waiting import eventually


class Site:
    def __init__(self, member):
        self.member, self._portal = member, member.portal
        with self._portal.db.reading() as session:
            self._seat = connections.seat_at(session, member.person, member.cluster)
        self._portal.call(self._portal.service(Surveys).settled(self._seat))
        self._profiles = self._portal.service(Profiles)
        self.scheduler = self._profiles.scheduler(self._seat.cluster)
        self.target = self._profiles.target(self._seat.cluster, self._seat.connection)

    def output_of(self, command):
        async def run():
            worker = await self._portal.service(Links).of(self._seat.connection).worker()
            return await worker.output_of(command)

        return self._portal.call(run())

    def run(self, commands):
        for command in commands:
            self.output_of(command)

    def ask(self, query):
        return query.read(self.output_of(query.command))

    def reports(self, job, query=None):
        reports = self.ask(query or self.scheduler.queue(self.target))
        return [report for report in reports if report.scheduler_id == job["scheduler_id"]]

    def wait_for(self, job, *states):
        """Until the queue shows exactly these. Unlike the portal, this asks without pause."""
        eventually(lambda: {report.state for report in self.reports(job)} == set(states), 90)

    def submit_after(self, dependencies, command="true", **spec):
        draft = drafts.from_spec(self._profiles, self._seat, JobSpec(command=command, **spec))
        draft = replace(draft, batch=self.scheduler.after(draft.batch, dependencies))
        job = self._portal.call(self._portal.service(Desk).submit(self.member.person, draft))
        return {"id": job.id, "scheduler_id": job.scheduler_id}
