"""The chat services, and which of their URLs a member may use.

A member's URL makes this server send a request. Many of Apprise's plugins can be told to read a
file or to call another host, so only those whose source has been checked for that are offered,
and only with the parameters listed here.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from app.errors import Invalid


@dataclass(frozen=True)
class Service:
    name: str
    schemes: tuple[str, ...]
    parameters: tuple[str, ...] = ()
    # Its provider's hosts, which need no permission. None if a URL has no say in the host.
    hosts: tuple[str, ...] | None = None
    # It renders Markdown in what Apprise sends as plain text.
    renders_markdown: bool = False

    def escape(self, text: str) -> str:
        """Text that mentions nobody and hides no link behind other words."""
        if self.renders_markdown:
            text = re.sub(r"[\\`*_~|#>\[\]]", r"\\\g<0>", text)
        # No escape works in every chat, but a zero-width space does.
        return re.sub(r"[@<]|\](?=\()", "\\g<0>\N{ZERO WIDTH SPACE}", text)


SERVICES = (
    Service("Slack", ("slack",), ("to", "mode")),
    Service("Discord", ("discord",), ("thread",), renders_markdown=True),
    Service("Telegram", ("tgram", "telegram"), ("to", "topic", "silent")),
    Service("Google Chat", ("gchat",), ("key", "token", "threadkey")),
    Service(
        "Teams",
        ("workflows", "workflow"),
        ("api-version", "sp", "sv", "sig", "pa"),
        hosts=("*.logic.azure.com", "*.api.powerplatform.com"),
    ),
    Service("ntfy", ("ntfys", "ntfy"), ("mode", "priority", "token"), hosts=("ntfy.sh",)),
    Service("Mattermost", ("mmosts", "mmost"), ("channel",), hosts=(), renders_markdown=True),
    Service("JSON webhook", ("jsons", "json"), hosts=()),
)
_BY_SCHEME = {scheme: service for service in SERVICES for scheme in service.schemes}


def apprise_url(pasted: str) -> str:
    """Apprise recognises other services' own webhook addresses, but not Mattermost's."""
    return re.sub(r"^http(s?://[^?]+)/hooks/(\w+)(?=$|\?)", r"mmost\1/\2", pasted)


class Policy:
    """What the administrator allows."""

    def __init__(self, schemes: Collection[str], hosts: Collection[str]) -> None:
        self._hosts = hosts
        self._schemes = set(_BY_SCHEME if "all" in schemes else schemes)
        if unknown := self._schemes - {*_BY_SCHEME, "none"}:
            raise Invalid(
                f"BATCHDECK_CHAT_SCHEMES: {min(unknown)} is not supported. "
                f"Give all, none, or some of {', '.join(_BY_SCHEME)}."
            )
        self.offered = [
            service.name
            for service in SERVICES
            if self._schemes & set(service.schemes) and (service.hosts != () or self._hosts)
        ]

    def admit(self, parsed: Mapping[str, Any] | None) -> tuple[Service, str]:
        """The service of a URL and a label that gives none of its secrets away.

        This judges what Apprise has parsed, since a second parser might see another host.
        """
        if not parsed or parsed["schema"] not in self._schemes:
            known = ", ".join(self.offered) or "no chats"
            raise Invalid(f"That is no address of a chat that this portal allows ({known}).")
        service = _BY_SCHEME[parsed["schema"]]
        given = {name for kind in ("qsd", "qsd+", "qsd-", "qsd:") for name in parsed[kind]}
        if given - set(service.parameters):
            allowed = ", ".join(service.parameters) or "none"
            raise Invalid(f"Remove the options after the “?”. Those allowed here: {allowed}.")
        if service.hosts is None or parsed["host"] is None:  # ntfy's cloud leaves no host.
            return service, service.name

        host = parsed["host"].lower()
        if parsed["port"] not in (None, 80, 443):
            host += f":{parsed['port']}"
        is_providers = any(fnmatchcase(host, pattern) for pattern in service.hosts)
        if is_providers and re.fullmatch(r"[a-z0-9.-]+", host):
            return service, service.name
        if host not in self._hosts:
            raise Invalid(
                "This portal may not send to that host. "
                "An administrator can add it to BATCHDECK_CHAT_HOSTS."
            )
        return service, f"{service.name} on {host}"
