"""Checking addresses, and sending to them, within what the administrator has set up."""

import asyncio
import re
from collections.abc import Sequence

from app.errors import Invalid
from app.notifications import apart, apprising
from app.notifications.chats import Policy
from app.notifications.messages import Entry
from app.notifications.models import Channel, Notification
from app.settings import Settings

MOST_AT_ONCE = 4
_MAIL_ADDRESS = re.compile(r"[\w.+-]{1,64}@([a-z0-9-]{1,63}\.){1,8}[a-z]{2,63}", re.ASCII | re.I)


class Sender:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turn = asyncio.Semaphore(MOST_AT_ONCE)
        self.policy = Policy(settings.chat_schemes, settings.chat_hosts)
        self.channels = [Channel.PAGE]
        if settings.mail_url:
            self.channels.append(Channel.MAIL)
        if self.policy.offered:
            self.channels.append(Channel.CHAT)

    async def check(self, channel: Channel, address: str) -> str:
        """The label of an address that can be used. Nothing is sent."""
        if channel is Channel.CHAT:
            async with self._turn:
                return await apart.call(apprising.check_chat, self.policy, address)
        self._relay()
        if not _MAIL_ADDRESS.fullmatch(address):
            raise Invalid("Give one mail address, such as ada@example.org.")
        return address

    async def send(
        self, channel: Channel, address: str, notifications: Sequence[Notification]
    ) -> None:
        """Send them all as one message."""
        home = self._settings.base_url
        entries = [Entry(n.title, n.body, home + n.path, n.event.is_urgent) for n in notifications]
        async with self._turn:
            if channel is Channel.CHAT:
                await apart.call(apprising.send_chat, self.policy, address, entries, home)
            else:
                await apart.call(apprising.send_mail, self._relay(), address, entries, home)

    def _relay(self) -> str:
        if not self._settings.mail_url:
            raise Invalid("This portal sends no mail. An administrator can set BATCHDECK_MAIL_URL.")
        return self._settings.mail_url.get_secret_value()
