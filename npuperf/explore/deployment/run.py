"""Compiles models, reads the files back, and compiles again until they fit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from npuperf.errors import ModelError, NpuperfError
from npuperf.estimation import Estimate
from npuperf.explore.deployment.budgets import best_choice, budgeted_bytes, excess_bytes, first_budgets, smaller_budgets
from npuperf.explore.deployment.settings import VelaSettings
from npuperf.explore.deployment.sources import SourceModel, read_source
from npuperf.explore.deployment.vela import VelaError, find_vela, run_vela
from npuperf.explore.together import Arenas, Together, together_on
from npuperf.hardware import Config
from npuperf.pipeline import Estimator
from npuperf.readers.binding import Binding
from npuperf.readers.tflite.reader import read_tflite


@dataclass(frozen=True, eq=False)
class Attempt:
    """One run of Vela. It has either a file and its estimate, or a `failure`."""

    # Those that steer the schedule.
    flags: tuple[str, ...]
    data: bytes = field(default=b"", repr=False)
    estimate: Estimate | None = field(default=None, repr=False)
    failure: str = ""


@dataclass(frozen=True, eq=False)
class Build:
    """One model: what was predicted, and the compiled file that was kept."""

    source: SourceModel = field(repr=False)
    predicted: Estimate = field(repr=False)
    compiled: Estimate = field(repr=False)
    attempts: tuple[Attempt, ...]

    @property
    def kept(self) -> Attempt:
        return next(attempt for attempt in self.attempts if attempt.estimate is self.compiled)


@dataclass(frozen=True, eq=False)
class Deployment:
    """docs/deploy.md describes it."""

    builds: tuple[Build, ...]
    # The compiled files on one board, if they share it.
    together: Together | None = field(repr=False)
    settings: VelaSettings = field(repr=False)
    vela: tuple[str, ...]
    # What was written.
    files: tuple[Path, ...] = ()

    @property
    def outcomes(self) -> Sequence[Estimate | Together]:
        """What the board is to hold: the whole, or each model alone."""
        return [self.together] if self.together else [build.compiled for build in self.builds]

    @property
    def fits(self) -> bool:
        """Whether the board can run every compiled file, within each limit that the config states."""
        return all(False not in (outcome.fits, outcome.runs) for outcome in self.outcomes)


class _Compiler:
    """Vela's runs on one model."""

    def __init__(self, source: SourceModel, settings: VelaSettings, vela: Sequence[str]) -> None:
        self.source, self._settings, self._vela = source, settings, vela
        self.attempts: dict[tuple[str, ...], Attempt] = {}

    @property
    def estimates(self) -> list[Estimate]:
        return [attempt.estimate for attempt in self.attempts.values() if attempt.estimate]

    def attempt(self, optimise: str, budget_bytes: int | None) -> Attempt:
        """Vela can fail on one budget and work on another, so a failure is only recorded."""
        settings = self._settings
        if (flags := settings.schedule_flags(optimise, budget_bytes)) not in self.attempts:
            try:
                data = run_vela(self._vela, self.source.data, settings.ini, (*settings.hardware_flags, *flags))
                self.attempts[flags] = Attempt(flags, data, self._read_back(data))
            except VelaError as error:
                self.attempts[flags] = Attempt(flags, failure=str(error))
        return self.attempts[flags]

    def _read_back(self, data: bytes) -> Estimate:
        try:
            estimator = Estimator(read_tflite(data, self.source.graph.name, Binding()))
            if not estimator.compiled or estimator.compiled.npu_name not in (None, self._settings.npu):
                raise VelaError(f"Vela wrote a file that is not compiled for an {self._settings.npu}")
            return estimator.estimate(self._settings.config_for_compiled)
        except ModelError as error:
            raise VelaError(f"Vela wrote a file that cannot be checked ({error})") from None

    def begin(self, budget_bytes: int | None) -> None:
        # At a tight budget, `Performance` can be both larger and several times slower than `Size`.
        first, size = (self.attempt(aim, budget_bytes) for aim in (self._settings.config.mode.optimise, "Size"))
        if not (first.estimate or size.estimate):
            raise NpuperfError(
                f"{self.source.graph.name}: {size.failure}. Check that it is Vela 5.2.0; "
                "if one kind of operator is the cause, leave it to the CPU with --ignore-ops"
            )

    def go_on(self, budget_bytes: int | None, overrun_bytes: int) -> None:
        """Tries smaller budgets, unless the first file fits and is as fast as that of `Size`."""
        settings, optimise = self._settings, self._settings.config.mode.optimise
        first, size = (self.attempt(aim, budget_bytes).estimate for aim in (optimise, "Size"))
        if first and not overrun_bytes and not (size and size.inference_time < first.inference_time):
            return
        # A file that stays below its budget would come again from every budget between the two.
        tops = [top for top in (budget_bytes, budgeted_bytes(first, settings) if first else None) if top is not None]
        least_bytes = budgeted_bytes(size, settings) if size else 0
        for smaller in smaller_budgets(min(tops, default=0), overrun_bytes, least_bytes):
            self.attempt(optimise, smaller)


def deploy_on(
    models: Iterable[tuple[str | None, object]],
    config: Config,
    command: str | Path | None,
    together: bool,
    rates: Mapping[str, float | str],
    arenas: Arenas,
) -> Deployment:
    """Each model comes with its name, unless that is to be its file's."""
    if not together and (rates or arenas != "separate"):
        raise NpuperfError("rates and arenas are for models that share a board: add together=True")
    settings = VelaSettings.of(config)
    sources = [read_source(model, name, settings) for name, model in models]
    _check_names([source.graph.name for source in sources])
    vela = find_vela(command)
    compilers = [_Compiler(source, settings, vela) for source in sources]
    if not together:
        alone = ((one, Estimator(one.source.graph).estimate(settings.config)) for one in compilers)
        builds = [build for one, predicted in alone for build in _fitted([one], [predicted], settings, {}, arenas)]
        return Deployment(tuple(builds), None, settings, vela)
    tenants = together_on([Estimator(source.graph) for source in sources], settings.config, rates, arenas).models
    rates_hz = {one.estimate.network: one.rate_hz for one in tenants if one.rate_hz}
    builds = _fitted(compilers, [one.estimate for one in tenants], settings, rates_hz, arenas)
    compiled = [Estimator(build.compiled.graph) for build in builds]
    return Deployment(tuple(builds), together_on(compiled, settings.config_for_compiled, rates, arenas), settings, vela)


def _check_names(names: Sequence[str]) -> None:
    if not names:
        raise NpuperfError("name the model to deploy: a quantised .tflite file")
    if len({name.casefold() for name in names}) < len(names) or any(Path(name).name != name for name in names):
        raise NpuperfError(f"files are named after models, so each needs a file name of its own, not {names}")


def _fitted(
    compilers: Sequence[_Compiler],
    predicted: Sequence[Estimate],
    settings: VelaSettings,
    rates: Mapping[str, float],
    arenas: Arenas,
) -> list[Build]:
    """For models that share the board, or one alone."""
    budgets = first_budgets(predicted, settings, arenas)
    for compiler, budget_bytes in zip(compilers, budgets, strict=True):
        compiler.begin(budget_bytes)
    overrun_bytes = excess_bytes([compiler.estimates[0] for compiler in compilers], settings, arenas)
    for compiler, budget_bytes in zip(compilers, budgets, strict=True):
        compiler.go_on(budget_bytes, overrun_bytes)
    chosen = best_choice([compiler.estimates for compiler in compilers], settings, rates, arenas)
    return [
        Build(compiler.source, prediction, compiled, tuple(compiler.attempts.values()))
        for compiler, prediction, compiled in zip(compilers, predicted, chosen, strict=True)
    ]
