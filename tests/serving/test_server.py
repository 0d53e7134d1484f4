import asyncio
import json
import os
import signal
import socket
from http.client import HTTPConnection

import pytest

from dr4sr.cli.main import main
from dr4sr.serving import batcher as batching
from dr4sr.serving import server
from dr4sr.serving.requests import LIMITS, read_question


def send(url, body=None, method="POST", path="/recommend", **headers):
    connection = HTTPConnection(url.removeprefix("http://"))
    text = body if body is None or isinstance(body, bytes) else json.dumps(body)
    connection.request(method, path, text, headers)
    response = connection.getresponse()
    answer = response.status, json.loads(response.read())
    connection.close()
    return answer


def test_an_answer_is_the_recommenders_own(url, recommender):
    ids = recommender.dataset.items.ids.tolist()
    options = {"k": 4, "allow": ids[:40], "deny": ids[::2]}
    status, answer = send(url, {"history": [*ids[:3], "new", 7]} | options)
    expected = recommender.recommend(ids[:3], **options)
    assert (status, answer["unknown"], answer["popular"]) == (200, ["new", "7"], False)
    for column in ("item", "score", "name"):
        assert answer[f"{column}s"] == expected[column].tolist()
    assert send(url, {"history": []})[1]["items"] == recommender.recommend([])["item"].tolist()


def test_the_limits_are_stated_and_may_be_reached(url):
    status, health = send(url, method="GET", path="/health")
    assert (status, health["status"], health["limits"]) == (200, "ok", LIMITS)
    body = json.dumps({"history": ["=1+1"] * LIMITS["history"], "k": LIMITS["k"]}).encode()
    assert send(url, body.ljust(LIMITS["body_bytes"]))[0] == 200


@pytest.mark.parametrize(
    ("body", "options", "status", "cause"),
    [
        (b"", {}, 400, "not valid JSON"),
        (b"\xff{", {}, 400, "not valid JSON"),
        (b"[" * 100_000, {}, 400, "not valid JSON"),
        (b"{}", {"Content-Encoding": "gzip"}, 400, "Content-Encoding"),
        (["a"], {}, 400, "must be an object"),
        ({}, {}, 400, "history is missing"),
        ({"histroy": []}, {}, 400, "Did you mean 'history'"),
        ({"history": "a,b"}, {}, 400, "history must be a list"),
        ({"history": [["a"]]}, {}, 400, "text or a whole number"),
        ({"history": [float("nan")]}, {}, 400, "text or a whole number"),
        ({"history": [], "user": {}}, {}, 400, "text or a whole number"),
        ({"history": [], "deny": 3}, {}, 400, "deny must be a list"),
        ({"history": ["a"] * 10_001}, {}, 400, "limit is 10,000"),
        *[({"history": [], "k": k}, {}, 400, "from 1 to 1,000") for k in (0, 1001, "5", True, 1.5)],
        (b" " * (LIMITS["body_bytes"] + 1), {}, 413, "1,048,576 bytes"),
        (None, {"method": "GET"}, 405, "POST /recommend"),
        (None, {"path": "/other"}, 404, "no such route"),
        ({"history": []}, {"Host": "other.test"}, 403, "--allow-host"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_gets_its_cause(url, body, options, status, cause):
    got, answer = send(url, body, **options)
    assert got == status
    assert cause in answer["error"]
    assert send(url, {"history": ["\ud800"], "user": "\ud800"}, Host="shop.test:80")[0] == 200


def test_waiting_requests_share_a_batch_and_keep_their_own_options(recommender, monkeypatch):
    ids, sizes, real = recommender.dataset.items.ids.tolist(), [], batching.answer_all
    bodies = [
        {"history": ids[n : n + n % 3], "k": 3 + n % 2, "deny": ids[n % 5 :: 5]}
        | ({"allow": ids[n % 8 :: 8]} if n % 4 == 0 else {})
        for n in range(24)
    ]
    questions = [read_question(json.dumps(body).encode(), recommender) for body in bodies]

    def answer_all(recommender, questions):
        sizes.append(len(questions))
        return real(recommender, questions) if len(sizes) > 1 else 1 / 0

    async def ask_all():
        batcher = batching.Batcher(recommender, 16)
        work = asyncio.create_task(batcher.work())
        with pytest.raises(ZeroDivisionError):
            await batcher.ask(questions[0])
        answers = await asyncio.gather(*map(batcher.ask, questions))
        work.cancel()
        return answers

    monkeypatch.setattr(batching, "answer_all", answer_all)
    for body, answer in zip(bodies, asyncio.run(ask_all()), strict=True):
        expected = recommender.recommend(body.pop("history"), **body)
        assert answer["items"] == expected["item"].tolist()
        assert answer["scores"] == pytest.approx(expected["score"].tolist(), abs=1e-5)
    assert sizes == [1, 16, 8]


def test_the_command_listens_on_loopback_until_it_is_stopped(tiny_run, monkeypatch, capsys):
    answers = []

    def on_start(message):
        def visit():
            try:
                url = next(word for word in message.split() if word.startswith("http://127.0.0.1"))
                answers.append(send(url, {"history": [], "k": 2}))
            finally:
                os.kill(os.getpid(), signal.SIGTERM)

        asyncio.get_running_loop().run_in_executor(None, visit)

    monkeypatch.setattr(server, "say", on_start)
    with pytest.raises(SystemExit, match="0"):
        main(["serve", str(tiny_run), "--port", "0"])
    assert [(status, len(answer["items"])) for status, answer in answers] == [(200, 2)]
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit, match="2"):
        main(["serve", str(tiny_run), "--port", str(taken.getsockname()[1])])
    assert "another --port" in capsys.readouterr().err


def test_a_client_that_disconnects_leaves_no_traceback(url, caplog):
    host, port = url.removeprefix("http://").split(":")
    head = b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 15\r\n\r\n"
    for body in (b'{"his', b'{"history": []}'):
        with socket.create_connection((host, int(port))) as client:
            client.sendall(head + body)
            assert send(url, {"history": []})[0] == 200
        assert send(url, {"history": []})[0] == 200
    assert not [record for record in caplog.records if record.exc_info]
