"""Calling routes with input that HTTP clients would not send, and noting what fails."""

import json
import random
import re
from collections import Counter
from urllib.parse import urlencode

import httpx

from app.accounts.access import COOKIE
from tests.web.test_access import address, table

LONG_FORM = 15


class Caller:
    """Calls each route as someone who may, and takes back what the call has changed."""

    def __init__(self, cast, ids, undo):
        self._cast, self._ids, self._undo = cast, ids, undo
        self._allowed = {(method, path): who for method, path, who, _ in table()}
        self._chance, self._varied = random.Random(1), set()
        self.statuses, self.routes, self.faults = Counter(), set(), []

    def address(self, path):
        template = self._ids["blueprint_id" if "pipeline" in path else "template_id"]
        return address(path, self._ids | {"template_id": template})

    def variations(self, usual, names, odd_values):
        """A field gets every odd value once, and two of them wherever its form comes again."""
        for name in sorted(names):
            field = (name, len(names) > LONG_FORM or frozenset(names))
            values = self._chance.sample(odd_values, 2) if field in self._varied else odd_values
            self._varied.add(field)
            for value in values:
                yield usual | {name: value}, f"{name}={value!a:.40}"

    def send(self, route, url, query, about, headers=None, **sent):
        allowed = (member for role, member in self._cast.items() if role in self._allowed[route])
        member = next(allowed, self._cast["owner"])
        own = {"Authorization": f"Bearer {member.token}", "Cookie": f"{COOKIE}={member.cookie}"}
        url, headers = f"{url}?{_encoded(query)}", own | (headers or {})
        try:
            with member.pages.stream(route[0], url, headers=headers, **sent) as reply:
                status = reply.status_code
                # A stream of events does not end, and an archive may be of the whole system.
                if not re.search("event-stream|tar", reply.headers.get("content-type", "")):
                    reply.read()
        except httpx.RemoteProtocolError, httpx.ReadError:
            status = 500
        self.statuses[status] += 1
        self.routes.add(route)
        if status == 500:
            self.faults.append(f"{' '.join(route)} {about}")
            print("FAULT", self.faults[-1], flush=True)
        if status < 400 and route[0] != "GET" and not url.endswith("/preview?"):
            self._undo()


def as_form(values):
    kind = "application/x-www-form-urlencoded"
    return {"content": _encoded(values), "headers": {"Content-Type": kind}}


def as_json(body):
    return {"content": json.dumps(body), "headers": {"Content-Type": "application/json"}}


def _encoded(values):
    return urlencode(values, doseq=True, errors="surrogatepass")
