"""A member's files through the API and the pages, and a site with quotas."""

import html
import re

from app.clusters.profiles import Profiles
from app.spec.site import StorageArea

LQUOTA = """\
+-----------------------------+-------------+------------------+------------------+------------------+
| Storage location:           | Quota type: | Used:            | Soft quota:      | Hard quota:      |
+-----------------------------+-------------+------------------+------------------+------------------+
| /cluster/home/alice         | space       |          6.66 GB |         17.18 GB |         21.47 GB |
| /cluster/home/alice         | files       |            16822 |           160000 |           200000 |
+-----------------------------+-------------+------------------+------------------+------------------+
| /cluster/shadow             | space       |               0B |          2.15 GB |          2.15 GB |
| /cluster/shadow             | files       |                3 |            50000 |            50000 |
+-----------------------------+-------------+------------------+------------------+------------------+
| /cluster/scratch/alice      | space       |          4.10 kB |          2.50 TB |          2.70 TB |
"""  # noqa: E501


class Files:
    def __init__(self, member, home):
        self.member, self.home = member, home

    def api(self, method, action, path, *, content=None, json=None, headers=None, **query):
        url = f"/clusters/{self.member.cluster}/files/{action}".rstrip("/")
        query["path"] = path
        return self.member.api.request(
            method, url, params=query, content=content, json=json, headers=headers
        )

    def put(self, path, content, **options):
        return self.api("PUT", "content", path, content=content, **options)

    def names(self, path, **query):
        return [item["name"] for item in self.api("GET", "", path, **query).json()["items"]]

    def page(self, action, path, form=None, **query):
        url = f"/files/{self.member.cluster}/{action}".rstrip("/")
        method = "GET" if form is None else "POST"
        return self.member.pages.request(method, url, params={"path": path, **query}, data=form)

    def drafts(self):
        return list(self.home.rglob("*.batchdeck-part"))


def editor_form(page):
    """What a browser would send, had nothing been typed."""
    text = re.search(r"(?s)<textarea[^>]*>\n(.*)</textarea>", page.text)[1]
    based_on = re.search(r'name="based_on" value="(.*?)"', page.text)[1]
    return {"text": html.unescape(text).replace("\n", "\r\n"), "based_on": based_on}


def install(home, name, script):
    """A command of the site's, for logins from now on."""
    (home / "bin").mkdir(exist_ok=True)
    (home / ".bash_profile").write_text("PATH=~/bin:$PATH\n")
    (home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (home / "bin" / name).chmod(0o755)


def give_quotas(portal, box):
    """Make the box a site whose scratch is purged, and is nearly out of files. Returns that."""
    (scratch := box.home.parent / "scratch").mkdir()
    table = LQUOTA + "| /cluster/scratch/alice | files | 960000 | 1000000 | 1500000 |"
    table = table.replace("/cluster/home/alice", str(box.home))
    table = table.replace("/cluster/scratch/alice", str(scratch))
    install(box.home, "lquota", f"echo >> ~/.asked; cat <<'END'\n{table}\nEND")
    area = StorageArea(name="Scratch", path=str(scratch), note="Not backed up", purge_days=15)
    profiles = portal.service(Profiles).all
    profiles["workstation"] = profiles["workstation"].model_copy(update={"storage": [area]})
    return scratch
