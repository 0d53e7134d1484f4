"""Real signals to forked runs, at a counted event and never by the clock."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from dr4sr.cli.main import main
from dr4sr.recommender.stored_run import StoredRun
from dr4sr.training import callbacks
from dr4sr.training.module import RoundLoader

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")


def watch(patch, notice):
    """Call `notice(kind)` at each step, halfway through each write, and around each renaming."""
    real_batch, real_sync = RoundLoader._next_batch, os.fsync

    def next_batch(self):
        notice("step")
        return real_batch(self)

    def sync(descriptor):
        notice("write", lambda: os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2))
        real_sync(descriptor)

    def around(real):
        def renamed(self, target):
            notice(f"before {real.__name__}")
            real(self, target)
            notice(f"after {real.__name__}")

        return renamed

    patch.setattr(RoundLoader, "_next_batch", next_batch)
    patch.setattr(os, "fsync", sync)
    patch.setattr(Path, "replace", around(Path.replace))
    patch.setattr(Path, "rename", around(Path.rename))


def signalled(work, kind, number, which=signal.SIGKILL):
    """The exit status of `work` in a fork that gets a signal at its `number`th event of `kind`."""

    def child():
        seen = Counter()

        def notice(event, spoil=lambda: None):
            seen[event] += 1
            if event == kind and seen[event] == number:
                spoil()
                os.kill(os.getpid(), which)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        watch(pytest.MonkeyPatch(), notice)
        work()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode


def events_of(work):
    events = []
    with pytest.MonkeyPatch.context() as patch:
        watch(patch, lambda kind, spoil=None: events.append(kind))
        work()
    return events


@pytest.fixture(scope="module")
def events(job, tmp_path_factory):
    return events_of(lambda: job.run(tmp_path_factory.mktemp("counted")))


# Each kind gets its share of the 20 points, and each point its own part of the run.
KINDS = {"step": 8, "write": 4, "before replace": 2, "after replace": 2}
KINDS |= {"before rename": 2, "after rename": 2}


@pytest.mark.parametrize(("kind", "part"), [(k, n) for k in KINDS for n in range(KINDS[k])])
def test_a_killed_run_goes_on_to_the_same_files(job, events, tmp_path, kind, part):
    place = (part + random.Random(f"{kind} {part}").random()) / KINDS[kind]
    number = 1 + int(place * events.count(kind))
    assert signalled(lambda: job.run(tmp_path), kind, number) == -signal.SIGKILL
    steps_again = events_of(lambda: job.run(tmp_path)).count("step")
    assert job.results(tmp_path) == job.results(job.unbroken)
    moment = [place for place, event in enumerate(events) if event == kind][number - 1]
    round_steps = 3
    assert steps_again <= events[moment:].count("step") + round_steps


@pytest.mark.parametrize(("which", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_polite_signal_is_no_success_and_loses_no_round(job, tmp_path, capfd, which, status):
    assert signalled(lambda: main(job.arguments(tmp_path)), "step", 5, which) == status
    said = capfd.readouterr().err
    assert "Traceback" not in said
    assert "Interrupted" in said or which == signal.SIGTERM
    assert events_of(lambda: job.train(tmp_path)).count("step") <= 6
    stages = {k: v for k, v in job.results(tmp_path).items() if k.startswith("stages")}
    assert stages.items() <= job.results(job.unbroken).items()


def test_a_stage_counts_its_time_from_before_a_kill(job, tmp_path, monkeypatch):
    clock, real = [0.0], callbacks.save_checkpoint

    def save_after_an_hour(*arguments, **groups):
        clock[0] += 3600
        real(*arguments, **groups)

    monkeypatch.setattr(callbacks, "save_checkpoint", save_after_an_hour)
    fake = type("Time", (), dict.fromkeys(["perf_counter", "process_time"], lambda: clock[0]))
    monkeypatch.setattr("dr4sr.artifacts.stopwatch.time", fake)
    assert signalled(lambda: job.train(tmp_path), "step", 8) == -signal.SIGKILL
    job.train(tmp_path)
    stage = StoredRun(tmp_path).model().stage
    assert stage.seconds == stage.cpu_seconds == 3 * 3600


JOBS = """
import os, sys, time
from dr4sr.errors import UserError
from dr4sr.experiment.jobs import worker_pool

def work():
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)

if __name__ == "__main__":
    try:
        with worker_pool(2) as submit:
            [future.result() for future in [submit(work) for _ in range(5)]]
    except KeyboardInterrupt:
        sys.exit(130)
    except UserError as error:
        sys.exit(str(error))
"""


@pytest.mark.parametrize(("end", "status"), [("Ctrl-C", 130), ("command", -9), ("job", 1)])
def test_jobs_end_with_their_command(tmp_path, end, status):
    (tmp_path / "jobs.py").write_text(JOBS)
    # The jobs need no real torch, which takes seconds to import.
    (tmp_path / "torch.py").write_text("get_num_threads = lambda: 1\nset_num_threads = id\n")
    with subprocess.Popen(
        [sys.executable, tmp_path / "jobs.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            jobs = [int(command.stdout.readline()) for _ in range(2)]
            if end == "Ctrl-C":
                os.killpg(command.pid, signal.SIGINT)
            else:
                os.kill(command.pid if end == "command" else jobs[0], signal.SIGKILL)
            # The pipes close only when the jobs, which share them, have ended too.
            more, said = command.communicate(timeout=60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(command.pid, signal.SIGKILL)
    assert (more, command.returncode) == ("", status)
    assert ("fewer --jobs" in said) == (end == "job")
    assert "Traceback" not in said
