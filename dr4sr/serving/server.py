"""The routes, and a server that runs until it is told to stop."""

import asyncio
import signal
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from dr4sr.errors import UserError
from dr4sr.progress import say
from dr4sr.recommender.recommender import Recommender
from dr4sr.serving.batcher import Batcher
from dr4sr.serving.requests import LIMITS, read_question

_PAGE = Path(__file__).with_name("page")
_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_HEADERS = {"Content-Security-Policy": "default-src 'self'", "X-Content-Type-Options": "nosniff"}
_ROUTES = "The routes are POST /recommend, GET /health and GET /."
_CAUSES = {
    404: f"There is no such route. {_ROUTES}",
    405: f"This route does not take that method. {_ROUTES}",
    413: f"The body is over the limit of {LIMITS['body_bytes']:,} bytes.",
}


def build_app(
    recommender: Recommender, batch: int = 64, hosts: Collection[str] | None = ()
) -> web.Application:
    """It answers to loopback names and to `hosts`, or to any name if that is None."""
    batcher = Batcher(recommender, batch)

    @web.middleware
    async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            # A web page elsewhere can point its own name at 127.0.0.1, and then read the answers.
            name = _host_name(request.host)
            if hosts is not None and not _is_loopback(name) and name not in hosts:
                cause = f"This server does not answer to {name!r:.80}. Pass it to --allow-host."
                return _refusal(403, cause)
            return await handler(request)
        except UserError as error:
            return _refusal(400, str(error))
        except ConnectionError:  # The client left before its body was whole. Nobody reads this.
            return _refusal(400, "The connection was lost.")
        except web.RequestPayloadError:
            return _refusal(400, "The body does not match its Content-Encoding or its length.")
        except web.HTTPClientError as error:
            refusal = _refusal(error.status, _CAUSES.get(error.status, error.reason))
            refusal.headers.extend({k: v for k, v in error.headers.items() if k == "Allow"})
            return refusal

    async def recommend(request: web.Request) -> web.Response:
        question = read_question(await request.read(), recommender)
        return web.json_response(await batcher.ask(question))

    async def health(_: web.Request) -> web.Response:
        facts = {
            "status": "ok",
            "dataset": recommender.dataset.name,
            "variant": recommender.variant,
            **recommender.diversity,
            "items": len(recommender.dataset.items),
            "limits": LIMITS,
        }
        return web.json_response(facts)

    async def scoring(_: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(batcher.work())
        yield
        task.cancel()

    app = web.Application(client_max_size=LIMITS["body_bytes"], middlewares=[explain])
    app.add_routes([web.post("/recommend", recommend), web.get("/health", health)])
    for route, (name, kind) in _FILES.items():
        app.router.add_get(route, partial(_file, (_PAGE / name).read_bytes(), kind))
    app.cleanup_ctx.append(scoring)
    return app


def serve_until_stopped(
    recommender: Recommender, host: str, port: int, batch: int, hosts: Collection[str]
) -> str:
    """Returns the URL, after SIGINT or SIGTERM and the requests that were under way."""
    private = _is_loopback(host)
    app = build_app(recommender, batch, [name.lower() for name in hosts] if private else None)

    async def serve() -> str:
        stop, runner = asyncio.Event(), web.AppRunner(app, access_log=None, shutdown_timeout=5)
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # Windows, where Ctrl-C cancels this task.
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host, port).start()
            except OSError as error:
                raise UserError(
                    f"Cannot listen on {host}, port {port}: {error.strerror}. "
                    "Choose another --port or --host."
                ) from None
            url = f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
            say(f"Serving {recommender.variant} at {url} until Ctrl-C.")
            if not private:
                say("Anyone who can reach that address can ask: there is no login.")
            await stop.wait()
            return url
        finally:
            await runner.cleanup()

    return asyncio.run(serve())


async def _file(content: bytes, kind: str, _: web.Request) -> web.Response:
    return web.Response(body=content, content_type=kind, charset="utf-8", headers=_HEADERS)


def _refusal(status: int, cause: str) -> web.Response:
    return web.json_response({"error": cause}, status=status)


def _host_name(header: str) -> str:
    return (header[1:].partition("]") if header[:1] == "[" else header.partition(":"))[0].lower()


def _is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name.lower() == "localhost"
