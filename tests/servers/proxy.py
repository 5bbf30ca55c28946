"""A TCP proxy on loopback that can delay, cut and swallow traffic, as a network does."""

import asyncio
import threading
from contextlib import closing, contextmanager, suppress

from tests.servers.java import free_port
from tests.servers.kafka import local_kafka


class Proxy:
    """Forwards to a port on loopback. `round_trip` is the seconds that it adds to a request and its answer."""

    def __init__(self, target_port, round_trip=0.0):
        self.round_trip = round_trip
        self._target_port = target_port
        self._swallowing = False
        self._writers = set()
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", 0, limit=2**22)
        )
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def cut(self):
        """Resets every open connection. New ones are served."""
        asyncio.run_coroutine_threadsafe(self._cut(), self._loop).result()

    @contextmanager
    def black_hole(self):
        """Connections stay open, and what is sent on them is lost. They are cut at the end."""
        self._swallowing = True
        try:
            yield
        finally:
            self.cut()
            self._swallowing = False

    def close(self):
        async def finish():
            self._server.close()
            await self._cut()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(finish(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _cut(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, client_reader, client_writer):
        writers = {client_writer}
        with suppress(OSError):
            reader, writer = await asyncio.open_connection("127.0.0.1", self._target_port, limit=2**22)
            writers.add(writer)
            self._writers |= writers
            await asyncio.gather(self._pipe(client_reader, writer), self._pipe(reader, client_writer))
        self._writers -= writers
        for each in writers:
            each.close()

    async def _pipe(self, reader, writer):
        """Each piece is delayed from its own arrival, so the delay does not limit the bandwidth."""
        pieces = asyncio.Queue()

        async def receive():
            with suppress(OSError):
                while data := await reader.read(2**22):
                    if not self._swallowing:
                        pieces.put_nowait((self._loop.time() + self.round_trip / 2, data))
            pieces.put_nowait(None)

        receiving = asyncio.create_task(receive())
        while piece := await pieces.get():
            await asyncio.sleep(piece[0] - self._loop.time())
            if not writer.is_closing():
                writer.write(piece[1])
        writer.close()
        await receiving


@contextmanager
def proxied_kafka(**options):
    """A broker of the caller's own, and a proxy. A client that starts at the proxy's address stays behind it."""
    port, controller, behind = free_port(), free_port(), free_port()
    with closing(Proxy(behind)) as proxy:
        direct, control = f"PLAINTEXT://127.0.0.1:{port}", f"CONTROLLER://127.0.0.1:{controller}"
        properties = {
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "listeners": f"{direct},PROXIED://127.0.0.1:{behind},{control}",
            "advertised.listeners": f"{direct},PROXIED://{proxy.address}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT",
        }
        with local_kafka(port=port, properties=properties, **options) as broker:
            yield broker, proxy
