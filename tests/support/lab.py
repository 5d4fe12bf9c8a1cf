"""A lab in use, and the addresses that show each part of it."""

import itertools
from datetime import timedelta

from app.accounts import people
from app.accounts.models import Role
from app.db import now
from app.notifications import outbox
from tests.support import library, pipelines
from tests.support.terminals import start_session
from tests.support.usage import History, run

# Jobs wait for a day, so that they neither change nor compete with what is being measured.
LATER = {"directives": ["--begin=now+1day"]}


class Lab:
    """Around an administrator who leads the group "lab", and whom you connect to a Slurm."""

    def __init__(self, portal):
        self.portal, self.head = portal, portal.add_person("head", Role.SUPERVISOR, "lab")
        with portal.db.writing() as session:
            people.change_person(session, "head", role=Role.ADMIN, active=True)
        self._history = History(self.portal, "earlier")
        self._numbers = itertools.count()
        self._members = [self.head]

    def grow(self, *, members, jobs, each):
        """Adds to the lab. `each` counts templates, pipelines' steps, notifications and so on."""
        head = self.head
        for _ in range(members):
            name = f"member-{next(self._numbers)}"
            self._members.append(self.portal.add_person(name, Role.MEMBER, "lab"))
            self._history.connect(self._members[-1])
        self.add_history(jobs)
        tasks = [run(now() - timedelta(days=2), task=task) for task in range(10 * each)]
        array = {"array": f"0-{len(tasks) - 1}", "tasks": {"completed": len(tasks)}}
        self.array = self._history.add(head, *tasks, **array).id

        for _ in range(each):
            name = f"n{next(self._numbers)}"
            library.save(self._members[-1], name=name, visibility="group")
            self.template = library.save(head, name=name, visibility="group")
            self.job = head.submit("python train.py", name=name, **LATER)
            self.snapshot = self._post(f"/jobs/{self.job['id']}/snapshots", to="group:lab")
            start_session(head, memory="50M")
            head.api.put(f"/secrets/{name}", json={"value": "x"})
            with self.portal.db.writing() as session:
                text = {"key": name, "title": name, "body": "", "path": "/"}
                outbox.post(session, head.person.id, outbox.Event.NOTICE, **text)
        for _ in range(each):
            self.template = library.edit(head, self.template, f": {next(self._numbers)}")
        for size in [1] * (each // 2) + [each]:
            steps = [pipelines.step(f"s{number}", spec=LATER) for number in range(size)]
            self.pipeline = pipelines.launch(head, *steps)

    def add_history(self, jobs):
        self._history.fill(self._members, jobs, days=365)

    def pages(self):
        job, template = f"/jobs/{self.job['id']}", f"/templates/{self.template['id']}"
        return [
            *("/", "/jobs", job, f"{job}/share", f"/jobs/{self.array}"),
            f"/compare?job={self.job['id']}&job={self.array}",
            *("/compose", f"/compose?again={self.job['id']}", "/compose/import"),
            *("/templates", "/templates/new", template),
            *(f"{template}/{tab}" for tab in ("edit", "history", "settings")),
            *("/snapshots", f"/snapshots/{self.snapshot['id']}"),
            *("/pipelines", "/pipelines/new", f"/pipelines/{self.pipeline['id']}"),
            *("/interactive", "/interactive/new", f"/files/{self.head.cluster}"),
            *("/usage", "/usage/jobs", "/groups", "/groups/1"),
            *("/clusters", f"/clusters/{self.head.cluster}", "/account"),
            *("/people", f"/people/{self._members[-1].person.name}", "/audit"),
            *("/notifications", "/notifications/settings"),
        ]

    def calls(self):
        template = f"/templates/{self.template['id']}"
        return [
            *("/jobs", f"/jobs/{self.job['id']}", f"/jobs/{self.array}/tasks"),
            *("/templates", template, f"{template}/versions", "/snapshots"),
            *("/pipelines", f"/pipelines/{self.pipeline['id']}"),
            *("/usage", "/usage/jobs", "/usage/now", "/groups", "/groups/1"),
            *("/clusters", "/secrets", "/notifications"),
        ]

    def _post(self, path, **body):
        reply = self.head.api.post(path, json=body)
        assert reply.is_success, reply.text
        return reply.json()
