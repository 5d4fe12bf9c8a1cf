"""Everything that touches Apprise, to be called `apart`.

Apprise would add 22 MB to the portal for good, so only that process loads it. In turn this
module imports neither the database nor the web, so that its process starts quickly.
"""

import logging
import re
from collections.abc import Sequence
from typing import Any

lazy from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
lazy from apprise.plugins import url_to_dict

from app.errors import Invalid, Unavailable
from app.notifications.chats import Policy, apprise_url
from app.notifications.messages import Entry, Message, compose

LONGEST_URL = 2000
_MALFORMED = "Part of that address is missing or wrong. Copy the whole of it again."


def check_chat(policy: Policy, url: str) -> str:
    parsed = _parse(apprise_url(url))
    _, label = policy.admit(parsed)
    _plugin(parsed, _MALFORMED)
    return label


def send_chat(policy: Policy, url: str, entries: Sequence[Entry], home: str) -> None:
    parsed = _parse(apprise_url(url))
    service, _ = policy.admit(parsed)  # Again, since the settings may have changed.
    plugin = _plugin(parsed, _MALFORMED, overflow="split", include_image=False)
    _notify(plugin, compose(entries, home, service.escape), "The chat could not be reached.")


def send_mail(relay: str, address: str, entries: Sequence[Entry], home: str) -> None:
    malformed = "The mail relay is set up wrongly. Ask an administrator about BATCHDECK_MAIL_URL."
    refused = "The mail relay did not take it. Check the address, or tell an administrator."
    _notify(_plugin(_parse(relay), malformed, targets=[address]), compose(entries, home), refused)


def _parse(url: str) -> dict[str, Any] | None:
    return url_to_dict(url) if len(url) <= LONGEST_URL else None


def _plugin(parsed: dict[str, Any] | None, complaint: str, **options: object) -> NotifyBase:
    # A redirect could lead from an allowed host to any other.
    asset = AppriseAsset(app_id="Batchdeck", app_desc="Batchdeck", http_redirects=False)
    plugin = Apprise.instantiate(parsed | options, asset=asset) if parsed else None
    if plugin is None:
        raise Invalid(complaint)
    return plugin


def _notify(plugin: NotifyBase, message: Message, complaint: str) -> None:
    with Apprise(plugin).notify(
        message.body,
        message.title,
        NotifyType.FAILURE if message.is_urgent else NotifyType.INFO,
        body_format=NotifyFormat.TEXT,  # So that Apprise escapes it for HTML and Markdown.
        log_level=logging.WARNING,
    ) as result:
        if result:
            return
        # Only the status is taken from Apprise's words, which may quote the URL or the reply.
        status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
    raise Unavailable(_explain(int(status[1])) if status else complaint)


def _explain(status: int) -> str:
    if 300 <= status < 400:
        return f"The chat redirects elsewhere ({status}). Add the address that it leads to instead."
    if 400 <= status < 500 and status != 429:
        return f"The chat refused the message ({status}). Check that its webhook still exists."
    return f"The chat is busy or out of order ({status})."
