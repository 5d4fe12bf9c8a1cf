"""No input gives a server error: what Schemathesis generates, and odd values in every field."""

import random
import re
from urllib.parse import quote, urlsplit

import pytest
import schemathesis
from fastapi.routing import iter_route_contexts
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel
from schemathesis.core import NOT_SET

from app.accounts.models import Role
from app.web.throttle import Throttle
from tests.soak.calling import LONG_FORM, Caller, as_form, as_json
from tests.soak.confinement import confine_portal, jailed_slurm
from tests.support.crawling import crawl, is_within
from tests.support.furnishing import furnish, script_cluster
from tests.support.portal import PASSWORD
from tests.web.test_access import undo

__all__ = ["undo"]
pytestmark = pytest.mark.timeout(1800)

EXAMPLES = 20
ODD_TEXTS = [
    *("", " ", "0", "-1", "1.5", "nan", "1e999", "²", str(2**63), "9" * 5000, "0001-01-01"),
    *("a\0b", "\ud800", "\udcff", "a\r\nb", "'\"{[(\\%", "..", "İ😀", "x" * 20_000),
]
ODD_JSON = [*ODD_TEXTS, None, True, -1, 2**63, 10**400, float("nan"), [], {}]
ODD_JSON += [[None], ["\ud800"], [2**63], {"\ud800": "\ud800"}, {"A": "\ud800"}, {"A": "\0"}]

SPEC = {"command": ":"}
STEPS = [{"name": "a", "spec": SPEC}]
# Values with which a call succeeds, so that the one odd field beside them is reached.
USUAL = {
    "cluster": "box",
    "version": 2,
    "based_on": 2,
    "name": "bob",
    "to": "supervisor:sue",
    "spec": SPEC,
    "steps": STEPS,
    "account": "a",
    "value": "a",
    "visibility": "lab",
    "answers": ["a"],
    "path": "~/page.html",
    "q": "a",
    "upload": "a" * 32,
    "command": ":",
    "username": "alice",
    "current": PASSWORD,
    "label": "a",
    "job": 1,
    "kind": "chat",
}


@pytest.fixture
def box(portal, tmp_path, monkeypatch, program):
    with jailed_slurm(tmp_path, program("bwrap")) as server:
        confine_portal(monkeypatch, server)
        monkeypatch.setattr(Throttle, "attempt", lambda *_, **__: None)
        script_cluster(server, "text", "text")
        portal.add_cluster("box", server)
        yield server


@pytest.fixture
def cast(portal, alice, bob, carol, admin):
    supervisor = portal.add_person("sue", Role.SUPERVISOR, group="lab")
    return {"owner": alice, "supervisor": supervisor, "admin": admin}


@pytest.fixture
def ids(cast, box):
    return furnish(cast, box, "text", "text\nmore")


@pytest.fixture
def caller(cast, ids, box, undo):
    def restore():
        box.authorized_keys.parent.mkdir(exist_ok=True)
        (box.home / "page.html").touch()
        undo()

    yield (caller := Caller(cast, ids, restore))
    print(f"{len(caller.routes)} routes, {caller.statuses.total()} calls: {caller.statuses}")
    assert not caller.faults, "\n".join(caller.faults)


def declared(dependant, place):
    """The names of a route's parameters, and whether each is required."""
    names = {}
    for one in getattr(dependant, f"{place}_params"):
        model = one.field_info.annotation
        if isinstance(model, type) and issubclass(model, BaseModel):
            names |= {f.alias or name: f.is_required() for name, f in model.model_fields.items()}
        else:
            names[one.alias] = one.field_info.is_required()
    for inner in dependant.dependencies:
        names |= declared(inner, place)
    return names


def usual_for(names, *also):
    return {name: USUAL.get(name, 1) for name, needed in names.items() if needed or name in also}


def routes_of(portal, *, api):
    for context in iter_route_contexts(portal.app.routes):
        if hasattr(context, "dependant") and context.path.startswith("/api/") == api:
            for method in sorted((context.methods or set()) - {"HEAD"}):
                yield (method, context.path), context.dependant


def vary_address(caller, route, dependant, as_sent):
    """Odd values in the path and the query. Returns the usual address and query."""
    url, names = caller.address(route[1]), declared(dependant, "query")
    is_of_a_file = re.search("content|edit|rename|move|delete", url)
    query = usual_for(names, "path") if is_of_a_file else usual_for(names)
    caller.send(route, url, query, "usual", **as_sent)
    for odd, about in caller.variations({}, re.findall(r"\w+/{\w+}", route[1]), ODD_TEXTS):
        ((place, text),) = odd.items()
        word = quote(text, safe="", errors="surrogatepass").replace(".", "%2E")
        path = route[1].replace(place, f"{place.partition('/')[0]}/{word}")
        caller.send(route, caller.address(path), query, about, **as_sent)
    for odd_query, about in caller.variations(query, names, ODD_TEXTS):
        caller.send(route, url, odd_query, f"?{about}", **as_sent)
    return url, query


def test_only_files_in_the_clusters_home_can_be_deleted(on_box, box, tmp_path):
    for path in (inside := box.home / "a", outside := tmp_path / "a"):
        path.touch()
        on_box.api.delete("/clusters/box/files", params={"path": str(path)})

    assert (inside.exists(), outside.exists()) == (False, True)


def test_pages_take_odd_values_in_every_field(portal, caller, cast, box):
    routes = list(routes_of(portal, api=False))
    starts = [caller.address(path) for (method, path), _ in routes if method == "GET"]
    forms = [
        form
        for member in cast.values()
        for *_, page in crawl(member.pages, starts, is_within(box.home))
        for form in page.forms
    ]
    for route, dependant in routes:
        names = declared(dependant, "body")
        usual, url = usual_for(names, *USUAL), caller.address(route[1])
        for form in reversed(forms if route[0] == "POST" else []):
            if url in {urlsplit(target).path for target in form.targets}:
                names |= dict.fromkeys(form.names)
                usual |= {name: value for name, value in form.values.items() if value}
        usual = {name: ":" for name in names if name.endswith("command")} | usual
        url, query = vary_address(caller, route, dependant, as_form(usual))
        for values, about in caller.variations(usual, names, ODD_TEXTS):
            caller.send(route, url, query, about, **as_form(values))
        for name in sorted(names)[:LONG_FORM]:
            caller.send(route, url, query, f"{name}=file", data=usual, files={name: b"\xff\0"})


def test_the_api_takes_odd_values_in_every_field(portal, caller):
    spec_fields = portal.app.openapi()["components"]["schemas"]
    spec_fields = next(v for k, v in spec_fields.items() if k.startswith("JobSpec"))["properties"]
    for route, dependant in routes_of(portal, api=True):
        names = declared(dependant, "body")
        usual = usual_for(names, "spec")
        url, query = vary_address(caller, route, dependant, as_json(usual))
        for body, about in caller.variations(usual, names, ODD_JSON):
            caller.send(route, url, query, about, **as_json(body))
        for whole, about in caller.variations({}, ["body"] if names else [], ODD_JSON):
            caller.send(route, url, query, about, **as_json(whole["body"]))
        if route == ("POST", "/api/v1/jobs"):
            for spec, about in caller.variations(SPEC, spec_fields, ODD_JSON):
                caller.send(route, url, query, about, **as_json(usual | {"spec": spec}))


def test_the_api_takes_what_its_schema_allows_and_forbids(portal, caller):
    schema = schemathesis.openapi.from_dict(portal.app.openapi())
    dependants = dict(routes_of(portal, api=True))
    for result in schema.get_all_operations():
        route = (result.ok().method.upper(), result.ok().path)
        usual = usual_for(declared(dependants[route], "body"), "spec")
        generate_calls(caller, route, result.ok(), usual)


def generate_calls(caller, route, operation, usual):
    chance = random.Random(1)
    modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

    def send(query, body):
        if isinstance(body, bytes):
            sent = {"content": body}
        else:
            sent = {} if body is NOT_SET else as_json(body)
        caller.send(route, caller.address(route[1]), query, f"{query!a:.300} {body!a:.600}", **sent)

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(st.one_of(modes))
    def call(case):
        query, body = case.query or {}, case.body
        send(query, body)
        # Few generated bodies are valid as a whole, so a field also goes among usual ones.
        if isinstance(body, dict) and body:
            name = chance.choice(sorted(body, key=str))
            send(query, usual | {name: body[name]})

    call()
