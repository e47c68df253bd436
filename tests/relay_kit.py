"""A relay on the loopback address, which is as slow or unreliable as a test asks."""

import asyncio
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, port):
        self.port = port
        self.holds = None
        """Requests with this text wait until it is None again."""
        self.cuts, self.cuts_left = None, 0
        """So many requests with this text arrive, but their answers do not."""

    async def connect(self, from_page, to_page):
        is_cut = False

        async def passes_request(data):
            nonlocal is_cut
            while self.holds is not None and self.holds in data:
                await asyncio.sleep(0.02)
            if self.cuts_left and self.cuts in data:
                is_cut, self.cuts_left = True, self.cuts_left - 1
            return True

        async def passes_answer(data):
            return not is_cut

        with suppress(OSError):
            from_app, to_app = await asyncio.open_connection("127.0.0.1", self.port)
            up = self.carry(from_page, to_app, passes_request)
            await asyncio.gather(up, self.carry(from_app, to_page, passes_answer))
        to_page.close()

    async def carry(self, source, sink, passes):
        with suppress(OSError):
            while (data := await source.read(1 << 20)) and await passes(data):
                sink.write(data)
        sink.close()


@contextmanager
def relaying(address):
    """Yield a Relay, whose `address` leads to the app at this one."""
    relay = Relay(urlsplit(address).port)
    ready, done = threading.Event(), threading.Event()

    async def serve():
        server = await asyncio.start_server(relay.connect, "127.0.0.1", 0)
        port = server.sockets[0].getsockname()[1]
        relay.address = address.replace(f":{relay.port}/", f":{port}/")
        ready.set()
        await asyncio.to_thread(done.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    ready.wait()
    try:
        yield relay
    finally:
        relay.holds = None
        done.set()
        thread.join()
