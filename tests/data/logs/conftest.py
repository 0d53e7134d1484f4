import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data.inspect import inspect_log


@pytest.fixture
def inspect(tmp_path):
    """Inspect a log given as the text or the bytes of a file."""

    def run(content, name="log.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return inspect_log(path, DataConfig(**settings), with_sequences=True)

    return run
