import shutil

import pytest
import torch

import dr4sr
from dr4sr.data.demo import demo_frame

TINY_RECIPE = """
preset: quick
seeds: 1
data: {split: leave-one-out}
model: {width: 16}
training: &training
  {batch_events: 300, round_steps: 8, max_rounds: 3, warmup_steps: 0, precision: float32}
embedding: {training: *training}
regenerator: {width: 16, hidden: 32, layers: 1, memories: 3}
pretraining: {round_steps: 10, max_rounds: 2, batch_size: 64, precision: float32}
decoding: {max_length: 5}
personalizer: {warmup_rounds: 1, interval: 4, batch_size: 16}
run: {variants: [original, dr4sr, dr4sr+], refit: false}
"""

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tiny_log():
    frame = demo_frame()
    return frame[frame["user_id"].isin(frame["user_id"].unique()[:200])].reset_index(drop=True)


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny.yaml"
    path.write_text(TINY_RECIPE)
    return path


@pytest.fixture(scope="session")
def tiny_run(tiny_log, tiny_recipe, tmp_path_factory):
    """A finished run that all tests share. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("run")
    dr4sr.run(tiny_log, config=tiny_recipe, out=folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    """Playwright's handle on a headless Chromium. Use `with browser.new_page() as page`.

    It lasts for a module alone, since Playwright's event loop keeps `asyncio.run` from starting.
    """
    path = shutil.which("chromium") or pytest.skip("Chromium is not on PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
