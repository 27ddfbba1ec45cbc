"""Serving the page to one person on this computer, and to no other site or user."""

import asyncio
import html
import logging
import secrets
import webbrowser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from socket import socket

from platformdirs import user_data_path
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler, StaticFileHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from visemic.bundled import BUNDLED
from visemic.data.errors import VisemicError
from visemic.data.files.disk import File, write_text
from visemic.recognisers.store import load_model
from visemic.recognisers.utterances import encoder_of
from visemic.tools.serve.conversation import Conversation, Message
from visemic.tools.serve.library import Library
from visemic.training.phrases.enrolment import checked_pause

MAX_MESSAGE_BYTES = 500_000
MAX_WAITING_MESSAGES = 100
_LOOPBACK = "127.0.0.1"
_PAGE = Path(__file__).with_name("page")
_OPENED_ELSEWHERE = 4000
"""The code with which a socket is closed when another tab takes over."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

log = logging.getLogger("visemic")


@dataclass
class _Site:
    """What the handlers share."""

    library: Library
    port: int
    token: str = field(default_factory=secrets.token_urlsafe)
    """Every address starts with it. A cookie would also go to other users' servers on this host."""
    worker: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))
    page: _Socket | None = None

    @property
    def address(self) -> str:
        return f"http://{_LOOPBACK}:{self.port}/{self.token}/"


def serve_page(
    folder: Path | None, *, model: File | None, pause_seconds: float | None, port: int, browser: bool
) -> None:
    """Print the page's address, and serve it until interrupted."""
    encoder, pause_seconds = encoder_of(load_model(model or BUNDLED["video"])), checked_pause(pause_seconds)
    try:
        (listener,) = bind_sockets(port, _LOOPBACK)
    except OSError as error:
        raise VisemicError(f"port {port} cannot be used: {error.strerror}; choose another") from error
    with listener:
        library = Library(folder or user_data_path("visemic") / "phrases", encoder, pause_seconds)
        site = _Site(library, listener.getsockname()[1])
        log.info("Takes are kept in %s. Press Ctrl+C to stop.", library.folder)
        print(site.address, flush=True)
        with suppress(KeyboardInterrupt):
            asyncio.run(_serve(site, listener, browser))


async def _serve(site: _Site, listener: socket, browser: bool) -> None:
    routes = [
        (r"/[^/]+/socket", _Socket),
        (r"/[^/]+/(.*)", _Files, {"path": _PAGE, "default_filename": "index.html"}),
        (r".*", _Guarded),
    ]
    # The usual log of requests would hold the token.
    application = Application(
        routes,  # type: ignore[arg-type]
        site=site,
        websocket_max_message_size=MAX_MESSAGE_BYTES,
        log_function=lambda _: None,
    )
    HTTPServer(application, max_body_size=0).add_socket(listener)
    # Other users can read a browser's command line, so the address reaches it in a private file.
    opener = site.library.folder / ".open.html"
    try:
        if browser:
            write_text(opener, f'<meta http-equiv="refresh" content="0; url={html.escape(site.address)}">')
            await asyncio.to_thread(webbrowser.open, opener.as_uri())
        await asyncio.Event().wait()
    finally:
        opener.unlink(missing_ok=True)
        if site.page:
            site.page.on_close()
        site.worker.shutdown()


class _Guarded(RequestHandler):
    """Refuses a request that lacks the token, is addressed to another host, or comes from another site."""

    @property
    def site(self) -> _Site:
        return self.settings["site"]

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        host, token = self.request.host, self.request.path.removeprefix("/").partition("/")[0]
        if (
            host not in (f"{name}:{self.site.port}" for name in (_LOOPBACK, "localhost"))
            or self.request.headers.get("Origin", f"http://{host}") != f"http://{host}"
            or not secrets.compare_digest(token.encode(), self.site.token.encode())
        ):
            raise HTTPError(403)

    def write_error(self, status_code: int, **_: object) -> None:
        self.finish(
            "<title>visemic</title><h1>Open the address that <code>visemic serve</code> printed.</h1>"
        )


class _Files(StaticFileHandler, _Guarded):
    """The page's own files."""


class _Socket(WebSocketHandler, _Guarded):
    """Carries one page's messages to the worker, and its answers back. The newest page takes over."""

    def open(self, *_: str, **__: str) -> None:
        if self.site.page:
            self.site.page.close(_OPENED_ELSEWHERE)
            self.site.page.on_close()
        self.site.page, self._connected = self, True
        self._waiting: SimpleQueue[str | bytes] = SimpleQueue()
        self._loop = asyncio.get_running_loop()
        self.site.worker.submit(self._converse)

    def on_message(self, message: str | bytes) -> None:
        if self._waiting.qsize() >= MAX_WAITING_MESSAGES:
            self.close()
        else:
            self._waiting.put(message)

    def on_close(self) -> None:
        self._connected = False
        self._waiting.put("")

    def _messages(self) -> Iterator[str | bytes]:
        """What the page sent before it closed is still obeyed."""
        while (message := self._waiting.get()) or self._connected:
            yield message

    def _converse(self) -> None:
        try:
            Conversation(self.site.library, self._send_from_worker).run(self._messages())
        except Exception:
            log.exception("The page was closed by a fault")
            self._loop.call_soon_threadsafe(self.close)

    def _send_from_worker(self, message: Message) -> None:
        self._loop.call_soon_threadsafe(self._send, message)

    def _send(self, message: Message) -> None:
        with suppress(WebSocketClosedError):
            # If the page has just gone, the write fails later, and nobody waits for it.
            self.write_message(message).add_done_callback(
                lambda write: write.cancelled() or write.exception()
            )
