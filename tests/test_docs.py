"""Runs the examples in README.md and docs/, each page in order and in a folder of its own.

- A block whose first line is `# NAME.py` or `# NAME.yaml` is saved as that file.
- Python blocks run, and share their names. Other YAML must be a recipe or a search space.
- In shell blocks, `dr4sr`, `python pipelines/...` and `curl` to the page's own server run. Other
  programs do not, and `dr4sr reproduce` has only its options checked.
- After a line `<!-- not run: WHY -->`, a block has only its syntax and options checked.

Every preset is made tiny, and every benchmark is a part of the demo. A page finds that log as
`orders.csv` and the other `LOGS`, the recipes in `configs/`, and a finished `runs/demo`.
"""

import re
import runpy
import shlex
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import typer.main

import dr4sr
from dr4sr.cli.main import app, main
from dr4sr.config import load
from dr4sr.config.recipes import merge
from dr4sr.data import load as data
from tests.served import served

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n+)?```(\w*)\n((?:.*\n)*?)```$", re.MULTILINE)
LOGS = ("orders", "events", "log", "my_log", "clicks")
NETWORK = {"layers": 1, "hidden": 8}
SCHEDULE = {"batch_events": 100, "round_steps": 2, "max_rounds": 1, "precision": "float32"}
TINY = {
    "model.width": 8,
    "run.dropouts": [],
    "training": SCHEDULE,
    "embedding.training": SCHEDULE,
    "regenerator": {"width": 8, "memories": 2, **NETWORK},
    "pretraining": SCHEDULE,
    "labelling": {"thinned": 1, "written": 1},
    "decoding.max_length": 3,
    "personalizer": {"warmup_rounds": 0, "interval": 2, "batch_size": 4},
}


@contextmanager
def in_miniature(log):
    read_preset = load._read_preset
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(load, "_read_preset", lambda name: merge(read_preset(name), TINY))
        patch.setattr(data, "demo_frame", lambda: log)
        patch.setattr(data, "read_benchmark", lambda name: (data._demo_log(), data.demo_facts()))
        yield


@pytest.fixture(scope="module")
def start(tiny_log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    for name in LOGS:
        tiny_log.to_csv(folder / f"{name}.csv", index=False)
        tiny_log.to_parquet(folder / f"{name}.parquet")
    shutil.copytree(ROOT / "configs", folder / "configs")
    with in_miniature(tiny_log):
        dr4sr.run("demo", preset="quick", out=folder / "runs/demo")
        yield folder


class Shell:
    def __init__(self, patch, stack):
        self.patch, self.stack, self.servers = patch, stack, {}
        patch.setattr("dr4sr.serving.server.serve_until_stopped", self.serve)

    def serve(self, recommender, host, port, *_):
        self.servers[f"http://127.0.0.1:{port}"] = self.stack.enter_context(served(recommender))

    def run(self, line, really):
        line = re.sub(r"^(\$ )?(\w+=\S+ )*(\S*/bin/)?(python -m (?=dr4sr ))?", "", line.strip())
        program, *arguments = shlex.split(re.split(r" (?:\||>|&)", line)[0], comments=True) or [""]
        if program == "dr4sr" and really and arguments[0] != "reproduce":
            with pytest.raises(SystemExit, match=r"^0$"):
                main(arguments)
        elif program == "dr4sr":
            typer.main.get_command(app).commands[arguments[0]].make_context("", arguments[1:])
        elif program == "python" and really and arguments[0].startswith("pipelines/"):
            self.patch.setattr("sys.argv", arguments)
            with pytest.raises(SystemExit, match=r"^0$"):
                runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
        elif program == "curl" and really and shutil.which("curl"):
            for written, real in self.servers.items():
                if any(one.startswith(written) for one in arguments):
                    arguments = [one.replace(written, real) for one in arguments]
                    subprocess.run(["curl", "-fsS", "--noproxy", "*", *arguments], check=True)


@pytest.mark.filterwarnings("ignore::dr4sr.UnknownItems")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_of_a_page_work(page, start, tmp_path, monkeypatch):
    if "import onnxruntime" in page.read_text():
        pytest.importorskip("onnxruntime")
    monkeypatch.chdir(shutil.copytree(start, tmp_path / "page"))
    monkeypatch.syspath_prepend(tmp_path / "page")
    names = {"__name__": "__main__"}
    with ExitStack() as stack:
        shell = Shell(monkeypatch, stack)
        for not_run, language, text in BLOCK.findall(page.read_text()):
            print(f"Example:\n{text}")
            if file := re.match(r"# ([\w-]+\.(?:py|yaml))\n", text):
                Path(file[1]).write_text(text)
            if language == "python":
                code = compile(text, page.name, "exec")
                if not (not_run or file):
                    exec(code, names)
            elif language == "yaml" and not (not_run or text.startswith("# space.yaml")):
                Path("example.yaml").write_text(text)
                load.load_config(recipe="example.yaml")
            elif language in ("sh", "bash", "shell", "console"):
                for line in text.replace("\\\n", " ").splitlines():
                    if language != "console" or line.startswith("$ "):
                        for command in line.split(" && "):
                            shell.run(command, really=not not_run)


def test_the_python_reference_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert generator["reference"]() == generator["PAGE"].read_text(encoding="utf-8"), "make docs"
