"""Plans against what Vela compiles, on one generated network of each family."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "benchmarks"))

pytestmark = pytest.mark.vela


@pytest.mark.parametrize("seed", range(7))
def test_the_least_arena_is_never_far_below_velas_and_the_cycles_are_near(seed, tmp_path):
    from planner import cases_of, generated_files

    (model,) = generated_files(seed, 1, tmp_path)
    cases = cases_of(model, tmp_path)
    assert len(cases) == 7
    assert min(case.errors["arena"] for case in cases if case.setup.endswith("size")) > -0.05
    assert max(abs(case.errors["cycles"]) for case in cases) < 0.25
