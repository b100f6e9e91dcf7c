"""A sweep loses no rows and leaves nothing behind, whatever happens to its files and processes."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from command_line import run
from report_cases import many_passes
from tflite_writer import write_tflite

import npuperf

# 4,900 points in three chunks.
GRID = {"Dram_read_latency": "10:700:10", "Dram_clock_scale": "0.01:0.7:0.01"}
# Far more than a test waits for.
ENDLESS = ["--vary=Dram_read_latency=1:1000:1", "--vary=Sram_read_latency=1:100:1", "--vary=Dram_max_reads=1:64:1"]
SWEEP = ["sweep", "net.tflite", "--config=ethos-u85.ini", "--output=rows.csv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tflite(many_passes(4), tmp_path / "net.tflite")


@pytest.fixture
def start():
    started = []

    def process(module, *arguments, stderr=subprocess.DEVNULL):
        started.append(psutil.Popen([sys.executable, "-m", module, *arguments], stderr=stderr))
        return started[-1]

    yield process
    for one in started:
        if one.poll() is None:
            one.kill()
        one.communicate()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_parts():
    return any(Path().glob("rows.csv.parts/*.part"))


def sweep(output="rows.csv", **options):
    npuperf.sweep("net.tflite", "ethos-u85.ini", GRID, output=output, jobs=1, **options)
    return Path(output).read_bytes()


def test_a_second_sweep_to_the_same_output_is_refused_while_the_first_runs():
    refusals = []

    def start_another(done, total):
        refusals.extend(run(*SWEEP, *flags) for flags in ([], ["--resume"]))

    assert sweep(progress=start_another) == sweep("alone.csv")
    assert {(done.status, done.err.partition(":")[2]) for done in refusals} == {
        (2, " another sweep is writing rows.csv: wait, or choose another --output\n")
    }
    assert sorted(path.name for path in Path().iterdir()) == ["alone.csv", "net.tflite", "rows.csv"]


DAMAGE = {
    "emptied": lambda part, other: b"",
    "cut short": lambda part, other: part[: len(part) // 2],
    "one digit changed": lambda part, other: part.replace(b",0.07,", b",0.08,", 1),
    "replaced by another": lambda part, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_part_is_computed_again(damage):
    def interrupt(done, total):
        if done == 2 * 2048:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(progress=interrupt)
    first, second = sorted(Path().glob("rows.csv.parts/*"))
    first.write_bytes(DAMAGE[damage](first.read_bytes(), second.read_bytes()))
    steps = []
    assert sweep(resume=True, progress=lambda done, total: steps.append(done)) == sweep("whole.csv")
    assert steps == [2048, 4096, 4900]


def test_a_part_that_is_lost_during_the_run_leaves_the_old_output():
    Path("rows.csv").write_text("old")
    with pytest.raises(npuperf.NpuperfError, match="lost or damaged: add --resume"):
        sweep(progress=lambda done, total: done == total and Path("rows.csv.parts/0.part").unlink())
    assert Path("rows.csv").read_text() == "old"


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_workers_end_with_their_parent_and_free_the_output(start, end):
    parent = start("npuperf", *SWEEP, *ENDLESS, "--jobs=2")
    wait_until(has_parts)
    workers = parent.children(recursive=True)
    assert len(workers) >= 2
    getattr(parent, end)()
    wait_until(lambda: all(map(is_gone, workers)))
    assert "add --resume" in run(*SWEEP, *ENDLESS).err


@pytest.mark.cluster
@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_a_scheduler_that_dies_gives_one_line(start, end):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    quiet = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    scheduler = start("distributed.cli.dask_scheduler", f"--host={address}", "--scheduler-file=up.json", *quiet)
    wait_until(Path("up.json").exists)
    start("distributed.cli.dask_worker", address, "--host=127.0.0.1", "--nthreads=1", "--no-nanny", *quiet)
    client = start("npuperf", *SWEEP, *ENDLESS, f"--scheduler={address}", stderr=subprocess.PIPE)
    wait_until(has_parts)
    getattr(scheduler, end)()
    _, printed = client.communicate(timeout=120)
    assert printed.decode() == f"error: lost the Dask scheduler at {address}: start it again, and add --resume\n"
    assert client.returncode == 2 and has_parts()
