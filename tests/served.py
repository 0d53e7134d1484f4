"""A real server on a free loopback port, in a thread of its own."""

import asyncio
import threading
from contextlib import contextmanager

from aiohttp.test_utils import TestServer

from dr4sr.serving.server import build_app


@contextmanager
def served(recommender, **options):
    """Yield the server's URL."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    server = TestServer(build_app(recommender, **options), host="127.0.0.1")
    try:
        asyncio.run_coroutine_threadsafe(server.start_server(), loop).result()
        yield f"http://127.0.0.1:{server.port}"
    finally:
        for closing in (server.close(), loop.shutdown_default_executor()):
            asyncio.run_coroutine_threadsafe(closing, loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
