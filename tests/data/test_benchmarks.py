import hashlib
import io
from urllib.error import HTTPError, URLError

import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data import benchmarks, download
from dr4sr.data.benchmarks import BENCHMARKS, Card, File, card
from dr4sr.data.load import load_dataset
from dr4sr.errors import UserError

FILES = {"log.txt": b"1 2 10 3\n2 3 2 4 10\n", "attributes.json": b'{"10": [5, 1], "3": [5]}'}


class Server:
    """Stands in for `urlopen`."""

    def __init__(self):
        self.files, self.requests, self.failures = dict(FILES), [], []

    def __call__(self, url, timeout):
        self.requests.append(name := url.rsplit("/", 1)[1])
        if self.failures:
            if isinstance(failure := self.failures.pop(0), Exception):
                raise failure
            return io.BytesIO(failure)
        if name not in self.files:
            raise URLError("offline")
        return io.BytesIO(self.files[name])


@pytest.fixture
def server(monkeypatch, tmp_path):
    files = [File(name, hashlib.sha256(content).hexdigest()) for name, content in FILES.items()]
    monkeypatch.setattr(benchmarks, "card", lambda name: Card("Tiny", 2, 4, 7, *files))
    monkeypatch.setattr(download, "urlopen", fake := Server())
    monkeypatch.setattr(download, "sleep", lambda seconds: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DR4SR_DATA", str(tmp_path))
    return fake


def load():
    return load_dataset("toys", DataConfig())


def test_downloads_once_and_again_when_the_cache_is_damaged(server):
    load()
    data = load()
    assert server.requests == list(FILES)
    assert data.items.decode(data.whole[0]) == ["2", "10", "3"]
    assert data.catalogue.categories.tolist() == [[0, 1], [], [1], []]
    (benchmarks.cache_folder() / "log.txt").write_text("1 2")
    assert load().whole.fingerprint() == data.whole.fingerprint()
    assert server.requests[2:] == ["log.txt"]


@pytest.mark.parametrize(("files", "message"), [({}, "offline"), ({"log.txt": b"1"}, "checksum")])
def test_failed_download_leaves_nothing(server, files, message):
    server.files = files
    with pytest.raises(UserError, match=f"{message}.*DR4SR_DATA"):
        load()
    assert list(benchmarks.cache_folder().iterdir()) == []


def status(code):
    return HTTPError("url", code, "refused", None, None)


@pytest.mark.parametrize("failure", [TimeoutError(), status(503), status(429), b"1 2 1"], ids=repr)
def test_a_passing_failure_is_retried(server, failure):
    server.failures = [failure, failure]
    assert len(load().users) == 2
    assert server.requests.count("log.txt") == 3


@pytest.mark.parametrize(("code", "attempts"), [(404, 1), (503, 3)])
def test_a_lasting_failure_is_given_up(server, code, attempts):
    server.failures = [status(code)] * 5
    with pytest.raises(UserError, match=str(code)):
        load()
    assert len(server.requests) == attempts


def test_own_copy_is_checked_and_needs_no_download(server, tmp_path):
    (tmp_path / "log.txt").write_bytes(FILES["log.txt"])
    assert load().catalogue.categories is None
    (tmp_path / "log.txt").write_text("1 2 3 4\n")
    with pytest.raises(UserError, match="checksum"):
        load()
    assert server.requests == []


def test_each_benchmark_has_its_own_files():
    files = [file for name in BENCHMARKS for file in (card(name).log, card(name).attributes)]
    assert len({file.sha256 for file in files if len(file.sha256) == 64}) == 8
