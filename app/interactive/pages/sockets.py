"""A terminal's WebSocket.

Binary messages are the shell's input and output. Text is JSON: to the page a `Status`, and from
it a `_Note`. After "open", the first output is the replay of earlier output.
"""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field, ValidationError

from app.accounts.models import Person
from app.clusters.profiles import Sites
from app.errors import BatchdeckError
from app.interactive import places
from app.interactive.places import Place
from app.interactive.sign_ins import Visitors, sign_in_of
from app.interactive.terminal import Screen, Status, Terminal
from app.interactive.terminals import OpenTerminals
from app.remote.channels import Size
from app.web.forms import Id
from app.web.racing import first_of
from app.web.services import Db

Number = Annotated[int, Query(ge=1, le=999)]
Cells = Annotated[int, Query(ge=1, le=2000)]

router = APIRouter(prefix="/interactive")


class _Note(BaseModel):
    size: tuple[Cells, Cells] | None = None
    drawn: int = Field(default=0, ge=0)


class Socket:
    def __init__(
        self,
        websocket: WebSocket,
        sign_ins: Visitors,
        terminals: OpenTerminals,
        columns: Cells = 80,
        rows: Cells = 24,
    ) -> None:
        self._websocket, self._sign_ins, self._terminals = websocket, sign_ins, terminals
        self._size = Size(columns, rows)

    async def serve(self, find_place: Callable[[Person], Awaitable[Place]]) -> None:
        # Browsers keep a refused handshake's reason from the page, so refusals come as a status.
        await self._websocket.accept()
        with contextlib.suppress(WebSocketDisconnect):
            try:
                visitor = await self._sign_ins.visitor(sign_in_of(self._websocket))
                terminal = self._terminals.at(await find_place(visitor.person), visitor, self._size)
            except BatchdeckError as error:
                await self._send(Status("ended", error.message))
                return
            screen = terminal.attach(visitor, self._size)
            try:
                await first_of(self._show(screen), self._listen(terminal, screen))
            finally:
                terminal.detach(screen)

    async def _show(self, screen: Screen) -> None:
        while await self._send(await screen.take()):
            pass

    async def _send(self, item: bytes | Status) -> bool:
        """Whether more may follow."""
        if isinstance(item, bytes):
            await self._websocket.send_bytes(item)
            return True
        await self._websocket.send_json(vars(item))
        if item.state in ("waiting", "open"):
            return True
        await self._websocket.close()
        return False

    async def _listen(self, terminal: Terminal, screen: Screen) -> None:
        while (message := await self._websocket.receive())["type"] == "websocket.receive":
            if message.get("bytes") is not None:
                terminal.type(screen, message["bytes"])
                continue
            with contextlib.suppress(ValidationError):
                note = _Note.model_validate_json(message["text"])
                screen.drawn(note.drawn)
                if note.size:
                    terminal.resize(screen, Size(*note.size))


Connected = Annotated[Socket, Depends()]


@router.websocket("/clusters/{name}/shell")
async def login_shell(socket: Connected, db: Db, name: str, number: Number = 1) -> None:
    await socket.serve(lambda person: db.read(places.on_login_node, person, name, number))


@router.websocket("/jobs/{job_id}/shell")
async def job_shell(
    socket: Connected, db: Db, sites: Sites, job_id: Id, task: int | None = None, number: Number = 1
) -> None:
    await socket.serve(lambda person: db.read(places.in_job, sites, person, job_id, task, number))
