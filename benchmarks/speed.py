"""Times npuperf beside Vela, and writes reports/speed.md.

Usage: python benchmarks/speed.py MODELS_FOLDER, with `vela` on the PATH and the `benchmark` extra installed.
Install both with pip, and not as editable: only then are there bytecode and native modules.
With --mix after the folder, it only prints the section on mixes, which needs neither those nor Vela.
"""

import contextlib
import os
import platform
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import large_models
import psutil
import search_loop
from generated_networks import Net
from markdown_table import table

import npuperf
from npuperf.text_files import SHIPPED

REPORT = Path(__file__).resolve().parents[1] / "reports" / "speed.md"
NPUPERF = Path(sys.executable).with_name("npuperf")
DS_CNN, MOBILENET = "ds_cnn_kws_mlperf_int8", "mobilenet_v2_100_224_int8"
# Each model, and how many runs its median is taken from.
SINGLE_RUNS = {DS_CNN: 61, MOBILENET: 31, "basic_lstm_l_kws_unrolled_int8": 3}
U55 = ("ethos-u55.ini", "ethos-u55-256", "Ethos_U55_High_End_Embedded", "Shared_Sram")
U85 = ("ethos-u85.ini", "ethos-u85-512", "Ethos_U85_SYS_DRAM_Mid", "Dedicated_Sram_384KB")
GRID = (
    "accelerator_config=" + ",".join(f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048)),
    "arena_cache_size=128KiB:1024KiB:128KiB",
    "Dram_clock_scale=0.0625:1:0.0625",
    "Dram_read_latency=50:800:50",
)
GRID_POINTS = 5 * 8 * 16 * 16
ARRAYS, ARRAY_POINTS = ("macs=128:2048:64", "local_ram_bytes=32KiB:272KiB:8KiB"), 31 * 31
# Each model, and its rate.
MIX = {DS_CNN: "50Hz", "yolo_person_leaky_96_int8": "10Hz", MOBILENET: "2Hz"}
# Each grid's config and axes. Where arenas lie in the SRAM they add up, so budgets must be cut.
MIX_GRIDS = {
    "U85, the memories above": (U85[0], GRID),
    "U85, arrays": (U85[0], ("macs=128:2048:128", "local_ram_bytes=32KiB:128KiB:32KiB")),
    "U55, memories and clocks": (
        U55[0],
        (
            "accelerator_config=" + ",".join(f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)),
            "arena_cache_size=256KiB:2048KiB:128KiB",
            "OffChipFlash_bandwidth=0.1GB/s:1.6GB/s:0.1GB/s",
            "core_clock=100MHz:1GHz:100MHz",
        ),
    ),
    "U55, arrays": (U55[0], ("macs=64:1024:64", "arena_cache_size=512KiB,768KiB")),
}
SWEEP_RUNS, SEARCH_LOOP_RUNS, MIX_RUNS = 7, 15, 3
POLL_SECONDS = 0.05

Command = Sequence[object]


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_mb: float


def seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def cpu_seconds(command: Command) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def in_turns(commands: Sequence[Command], runs: int, timer: Callable[[Command], float] = seconds) -> list[float]:
    """Median times. The commands take turns, so that a busy machine slows them alike."""
    return [median(times) for times in zip(*([*map(timer, commands)] for _ in range(runs)), strict=True)]


def usage(command: Command) -> Usage:
    """Memory is the sum over the process and its workers, so pages that they share count more than once."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
        time.sleep(POLL_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(time.perf_counter() - start, peak / 1e6)


def flags(setup: Sequence[str]) -> list[object]:
    file, accelerator, system, mode = setup
    chosen = ["--accelerator-config", accelerator, "--system-config", system, "--memory-mode", mode]
    return ["--config", SHIPPED / file, *chosen]


def sweep(model: Path, *axes: str, config: str = U85[0]) -> Command:
    varied = [word for axis in axes for word in ("--vary", axis)]
    return [NPUPERF, "sweep", model, "--config", config, *varied, "--output", "sweep.csv"]


def single_estimates(models: dict[str, Path]) -> str:
    rows = []
    for name, runs in SINGLE_RUNS.items():
        ours, vela = in_turns([[*tool, models[name], *flags(U55)] for tool in ([NPUPERF, "estimate"], ["vela"])], runs)
        rows.append([f"`{name}`", runs, f"{ours:.2f}", f"{vela:.2f}", f"{ours / vela:.3f}"])
    return table(["Model", "Runs", "npuperf, s", "Vela, s", "npuperf / Vela"], rows)


def libraries_alone(ds_cnn: Path) -> str:
    """With the settings that the command gives them."""
    settings = "import os; os.environ.update(OPENBLAS_NUM_THREADS='1', PYDANTIC_DISABLE_PLUGINS='1')"
    imports = [
        sys.executable,
        "-c",
        f"{settings}; import numpy, typer, pydantic; pydantic.create_model('A', a=(int, 0))",
    ]
    alone, vela = in_turns([imports, ["vela", ds_cnn, *flags(U55)]], SINGLE_RUNS[DS_CNN])
    return f"Starting Python, numpy, pydantic and Typer alone takes {alone / vela:.2f} of Vela's time on DS-CNN."


def slowest_estimate(models: dict[str, Path]) -> str:
    times = {
        (name, setup[1]): seconds([NPUPERF, "estimate", path, *flags(setup)])
        for name, path in models.items()
        if path.parent == models[MOBILENET].parent
        for setup in (U55, U85)
    }
    (name, accelerator), longest = max(times.items(), key=lambda item: item[1])
    return (
        f"Over {len(times) // 2} public networks, each once on a U55-256 and a U85-512, the median is "
        f"{median(times.values()):.2f} s.\nThe slowest is `{name}` on {accelerator}, at {longest:.2f} s."
    )


def sweeps_against_vela(model: Path) -> list[str]:
    """A table for the arrays and one for the memories. All take turns with one run of Vela, so both have its time."""
    arrays, memories = ([command, [*command, "--jobs", 1]] for command in (sweep(model, *ARRAYS), sweep(model, *GRID)))
    vela, *times = in_turns([["vela", model, *flags(U85)], *arrays, *memories], SWEEP_RUNS)

    def against_vela(points: int, ours: float, one_core: float) -> str:
        rows = [
            [label, f"{time:.2f}", f"{time / count * 1e3:,.3f}", f"{vela / (time / count):,.0f}"]
            for label, time, count in (
                ("Vela, one point on a U85-512", vela, 1),
                ("npuperf", ours, points),
                ("npuperf with `--jobs 1`", one_core, points),
            )
        ]
        return table(["Command", "Seconds", "ms a point", "Times faster than Vela"], rows)

    return [against_vela(ARRAY_POINTS, *times[:2]), against_vela(GRID_POINTS, *times[2:])]


def mixes(models: dict[str, Path]) -> str:
    (first, *others), rows = (models[name] for name in MIX), []
    rates = [f"--rate={name}={rate}" for name, rate in MIX.items()]
    for label, (config, axes) in MIX_GRIDS.items():
        alone = [[*sweep(model, *axes, config=config), "--jobs", 1] for model in (first, *others)]
        *each, in_one, mix = in_turns(
            [*alone, [*alone[0], *others], [*alone[0], *others, *rates]], MIX_RUNS, cpu_seconds
        )
        designs = len(Path("sweep.csv").read_text(encoding="utf-8").splitlines()) - 1
        figures = (mix, sum(each), mix / sum(each), in_one, mix / in_one)
        rows.append([label, f"{designs:,}", *(f"{figure:.2f}" for figure in figures)])
    headings = ["Grid", "Designs", "With rates, s", "A sweep each, s", "Ratio", "One sweep, no rates, s", "Ratio"]
    named = ", ".join(f"`{name}` at {rate}" for name, rate in MIX.items())
    native = "" if find_spec("npuperf.native__mypyc") else " These runs had no native modules."
    return f"""\
## Sweeps of a mix

{named}.
The sweep with rates is compared with the sum of a sweep for each model. It is also compared with one sweep of them all
with no rates, which starts up only once. On the U55 the arenas add up, so budgets are cut to fit, and that takes more
plans. The U85's cache is used in turn.
Times here are CPU time, with `--jobs 1`, and medians of {MIX_RUNS} runs.{native}

{table(headings, rows)}"""


def new_networks(ds_cnn: Path) -> str:
    def one_turn(seed: int) -> tuple[float, float]:
        command = [sys.executable, search_loop.__file__, U55[0], str(seed)]
        ours = float(subprocess.run(command, check=True, capture_output=True).stdout)
        return ours, seconds(["vela", ds_cnn, *flags(U55)])

    ours, vela = map(median, zip(*map(one_turn, range(SEARCH_LOOP_RUNS)), strict=True))
    return table(
        ["npuperf, ms a network", "Vela on DS-CNN, ms", "Times faster"],
        [[f"{ours * 1e3:.1f}", f"{vela * 1e3:.0f}", f"{vela / ours:.0f}"]],
    )


def sweep_growth(model: Path) -> str:
    rows = []
    for clocks in (1, 10, 100):
        used, points = usage(sweep(model, *GRID, f"core_clock=10MHz:{10 * clocks}MHz:10MHz")), GRID_POINTS * clocks
        rows.append([f"{points:,}", f"{used.seconds:.1f}", f"{used.seconds / points * 1e3:.3f}", f"{used.peak_mb:.0f}"])
    return table(["Points", "Seconds", "ms a point", "Peak MB"], rows)


def graph_growth(folder: Path) -> str:
    rows = []
    for build in (large_models.chain, large_models.fan):
        models = [build(operators, folder) for operators in (4, 1000, 10_000)]
        for label, command in (
            ("`estimate`, U55", ["estimate", "--config", U55[0]]),
            ("`estimate`, U85", ["estimate", "--config", U85[0]]),
            ("`analyze`", ["analyze"]),
        ):
            commands = [[NPUPERF, *command, model] for model in models]
            cells = []
            for (start, small, large), digits in (
                (in_turns(commands, 3), 2),
                ([usage(one).peak_mb for one in commands], 0),
            ):
                cells += [f"{small:.{digits}f}", f"{large:.{digits}f}", f"{(large - start) / (small - start):.1f}"]
            rows.append([f"{build.__name__}, {label}", *cells])
    return table(["Graph", "1,000: s", "10,000: s", "Growth", "1,000: MB", "10,000: MB", "Growth"], rows)


def plain_chain_growth() -> str:
    """Every convolution could join one cascade, which is the planner's longest search."""
    config = npuperf.load_config(U55[0])

    def estimate_seconds(layers: int) -> float:
        net = Net((1, 32, 32, 16))
        graph = net.graph(reduce(lambda features, _: net.conv(features, 16, 3), range(layers), net.input))
        start = time.perf_counter()
        npuperf.estimate(graph, config)
        return time.perf_counter() - start

    short, long = (median(estimate_seconds(layers) for _ in range(5)) for layers in (200, 2000))
    return f"On the U55, a plain chain of 2,000 convolutions takes {long / short:.1f} times as long as one of 200."


def external_weights(folder: Path) -> str:
    model, size_bytes = large_models.transformer(folder)
    commands = {"`analyze`": ["analyze"], "`estimate`, U85": ["estimate", "--config", U85[0]]}
    used = {label: usage([NPUPERF, *command, model]) for label, command in commands.items()}
    reading = used["`analyze`"].seconds
    rows = [
        [label, f"{one.seconds:.1f}", f"{one.seconds / reading:.1f}", f"{one.peak_mb:.0f}"]
        for label, one in used.items()
    ]
    heading = (
        f"A generated encoder of {large_models.LAYERS} layers with {size_bytes / 1e9:.1f} GB of external weights. They "
        "are zeros in a sparse file, so no disk is timed."
    )
    return f"{heading}\n\n{table(['Command', 'Seconds', 'Times `analyze`', 'Peak MB'], rows)}"


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--mix"]):
        sys.exit(__doc__)
    models = {path.stem: path for path in sorted(Path(sys.argv[1]).resolve().rglob("*.tflite"))}
    if missing := [name for name in SINGLE_RUNS | MIX if name not in models]:
        sys.exit(f"{sys.argv[1]} lacks {', '.join(f'{name}.tflite' for name in missing)}")
    if sys.argv[2:]:
        with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
            print(mixes(models))
        return
    if not find_spec("npuperf.native__mypyc"):
        sys.exit("npuperf has no native modules here: install it with pip and a C compiler, and not as editable")
    vela = subprocess.run(["vela", "--version"], check=True, capture_output=True, text=True).stdout.strip()
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        array_sweep, memory_sweep = sweeps_against_vela(models[MOBILENET])
        text = f"""\
# Speed

Written by `python benchmarks/speed.py MODELS_FOLDER`, with Vela {vela} and Python {platform.python_version()} on \
{os.cpu_count()} {platform.machine()} cores.
npuperf has its native modules.
Times are for whole processes by the wall clock, start-up and output included. Where two are compared, they are medians
of runs taken in turns. Memory is resident, summed over all workers and sampled every {POLL_SECONDS * 1e3:.0f} ms.

## One estimate

On a U55-256, from the same `.ini` file. Ours includes the quick search for advice; Vela's includes compiling.

{single_estimates(models)}

{libraries_alone(models[DS_CNN])}

{slowest_estimate(models)}

## Inside a search loop

`estimate` on a float `onnx.ModelProto` never seen before: {search_loop.LAYERS} convolutions of up to \
{search_loop.MOST_CHANNELS} channels, each with a batch norm and a ReLU, on a U55-256. Vela's time is
its whole run on DS-CNN.

{new_networks(models[DS_CNN])}

## Sweeps over the MAC array

MobileNetV2 on the U85 with `{ARRAYS[0]}` and `{ARRAYS[1]}`: {ARRAY_POINTS} arrays, to CSV.
Every point needs its own blocks and plans: five plans here, since less SRAM must never come out faster.

{array_sweep}

## Sweeps over memories and clocks

MobileNetV2 over 5 U85 sizes x 8 cache sizes x 16 DRAM bandwidths x 16 DRAM latencies: {GRID_POINTS:,} points, to CSV.
Points on one NPU share their plans, and are timed as arrays. Vela uses one core.

{memory_sweep}

The same grid at 1, 10 and 100 clocks:

{sweep_growth(models[MOBILENET])}

{mixes(models)}

## Large graphs

From 1,000 to 10,000 operators. A chain is residual blocks; in a fan, half of all the tensors are alive at once. Growth
is the ratio of the two after taking off what four operators need, so 10 is linear.

{graph_growth(Path(name))}

{plain_chain_growth()}

## Large weights

{external_weights(Path(name))}
"""
    REPORT.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
