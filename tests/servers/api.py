"""An HTTP API on loopback, in a thread, which a test may stop, hang and start again."""

import asyncio
import inspect
import ssl
import threading
from contextlib import contextmanager

from aiohttp import web

from tests.servers.java import free_port


class Api:
    """`answer(request)` gives a response, or anything else to send as JSON. It may be a coroutine."""

    def __init__(self, answer, certificate=None):
        self.answer, self.port, self.paths = answer, free_port(), []
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.port}"
        self._tls = certificate and ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        if certificate:
            self._tls.load_cert_chain(certificate)
        self._is_hung = False
        self.loop = asyncio.new_event_loop()

    async def _handle(self, request):
        self.paths.append(request.raw_path)
        while self._is_hung:
            await asyncio.sleep(0.05)
        reply = self.answer(request)
        reply = await reply if inspect.isawaitable(reply) else reply
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

    def start(self):
        async def listen():
            self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
            await self._runner.setup()
            await web.TCPSite(self._runner, "127.0.0.1", self.port, ssl_context=self._tls).start()

        asyncio.run_coroutine_threadsafe(listen(), self.loop).result()

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self.loop).result()

    def hang(self):
        self._is_hung = True

    def resume(self):
        self._is_hung = False


@contextmanager
def api(answer, certificate=None):
    server = Api(answer, certificate)
    (thread := threading.Thread(target=server.loop.run_forever, daemon=True)).start()
    server.start()
    try:
        yield server
    finally:
        server.stop()
        server.loop.call_soon_threadsafe(server.loop.stop)
        thread.join()
        server.loop.close()
