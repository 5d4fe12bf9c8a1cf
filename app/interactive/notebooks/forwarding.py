"""Passing one request, or one WebSocket, through a tunnel to Jupyter."""

import re
from collections.abc import Iterable, Iterator

import h11
from starlette.types import Message, Receive, Scope, Send
from websockets.client import ClientProtocol
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.typing import Subprotocol
from websockets.uri import WebSocketURI

from app.interactive.notebooks.holding import Hold
from app.remote.channels import Writer
from app.remote.client import Reader
from app.remote.errors import RemoteError
from app.web.racing import first_of

Tunnel = tuple[Reader, Writer]
Header = tuple[bytes, bytes]

PIECE = 64 * 1024
LONGEST_MESSAGE = 64 * 2**20

# Those that concern one hop only, and those that the portal's own server or this module sets.
# The last would let a notebook's service worker take over the whole host, and outlast its job.
_NOT_PASSED = re.compile(
    rb"connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect"
    rb"|sec-websocket-.*|authorization|cookie|date|server|service-worker-allowed"
)
_OUR_COOKIE = re.compile(rb"\s*(__Host-)?batchdeck")


async def http(scope: Scope, receive: Receive, send: Send, tunnel: Tunnel, token: str) -> None:
    reader, writer = tunnel
    connection = h11.Connection(h11.CLIENT)

    async def write(event: h11.Event) -> None:
        writer.write(connection.send(event) or b"")
        await writer.drain()

    async def ask() -> None:
        headers = [*request_headers(scope, token), (b"connection", b"close")]
        headers += [header for header in scope["headers"] if header[0] == b"transfer-encoding"]
        await write(h11.Request(method=scope["method"], target=_target(scope), headers=headers))
        while (message := await receive())["type"] == "http.request":  # Until the browser leaves.
            if body := message.get("body"):
                await write(h11.Data(body))
            if not message.get("more_body"):
                await write(h11.EndOfMessage())

    async def answer() -> None:
        while True:
            match event := connection.next_event():
                case h11.NEED_DATA:
                    connection.receive_data(await reader.read(PIECE))
                case h11.Response(status_code=status):
                    headers = list(_passed(event.headers))
                    await send(
                        {"type": "http.response.start", "status": status, "headers": headers}
                    )
                case h11.Data(data=data):
                    await send(
                        {"type": "http.response.body", "body": bytes(data), "more_body": True}
                    )
                case h11.EndOfMessage():
                    return await send({"type": "http.response.body"})

    try:
        await first_of(ask(), answer())
    except h11.ProtocolError as error:
        raise RemoteError(f"JupyterLab broke off its answer ({error}).") from error


async def websocket(
    scope: Scope, receive: Receive, send: Send, tunnel: Tunnel, token: str, hold: Hold
) -> None:
    reader, writer = tunnel
    protocol = ClientProtocol(
        WebSocketURI(False, "localhost", 80, _target(scope).decode("latin-1"), ""),
        subprotocols=[Subprotocol(name) for name in scope["subprotocols"]] or None,
        max_size=LONGEST_MESSAGE,
    )

    async def flush() -> None:
        if data := b"".join(protocol.data_to_send()):
            writer.write(data)
            await writer.drain()

    async def from_browser() -> None:
        while (message := await receive())["type"] != "websocket.disconnect":
            if message["type"] == "websocket.receive" and protocol.state is State.OPEN:
                if message.get("bytes") is None:
                    protocol.send_text(message["text"].encode())
                else:
                    protocol.send_binary(message["bytes"])
                await flush()
        if protocol.state is State.OPEN:
            protocol.send_close(CloseCode.GOING_AWAY)
            await flush()

    async def from_jupyter() -> None:
        message, is_text = bytearray(), False
        # The server buffers the message sent last, and takes the next once that has gone.
        arriving = leaving = 0
        while protocol.state in (State.CONNECTING, State.OPEN) and (
            data := await reader.read(PIECE)
        ):
            arriving += len(data)
            hold(arriving + leaving)
            protocol.receive_data(data)
            await flush()  # Answers to pings.
            if protocol.handshake_exc:
                break
            for event in protocol.events_received():
                if isinstance(event, Response):
                    await send({"type": "websocket.accept", "subprotocol": protocol.subprotocol})
                elif isinstance(event, Frame) and event.opcode < Opcode.CLOSE:
                    if event.opcode is not Opcode.CONT:
                        is_text = event.opcode is Opcode.TEXT
                    message += event.data
                    if event.fin:
                        await send(_for_browser(message, is_text))
                        arriving, leaving = 0, len(message)
                        message.clear()
                elif not message:
                    arriving = 0  # It was a ping.
            hold(arriving + leaving)
        await send({"type": "websocket.close"})

    request = protocol.connect()
    del request.headers["Host"]
    for name, value in request_headers(scope, token):
        request.headers[name.decode()] = value.decode("ascii", "ignore")
    protocol.send_request(request)
    await flush()
    await first_of(from_browser(), from_jupyter())


def _for_browser(data: bytearray, is_text: bool) -> Message:
    if is_text:
        return {"type": "websocket.send", "text": data.decode(errors="replace")}
    return {"type": "websocket.send", "bytes": bytes(data)}


def _target(scope: Scope) -> bytes:
    return b"?".join(filter(None, [scope["raw_path"], scope["query_string"]]))


def request_headers(scope: Scope, token: str) -> Iterator[Header]:
    yield from _passed(scope["headers"])
    yield b"authorization", f"token {token}".encode()
    sent = b";".join(value for name, value in scope["headers"] if name == b"cookie")
    if cookies := [one.strip() for one in sent.split(b";") if one and not _OUR_COOKIE.match(one)]:
        yield b"cookie", b"; ".join(cookies)


def _passed(headers: Iterable[Header]) -> Iterator[Header]:
    for name, value in headers:
        sets_ours = name == b"set-cookie" and _OUR_COOKIE.match(value)
        if not (_NOT_PASSED.fullmatch(name) or sets_ours):
            yield name, value
