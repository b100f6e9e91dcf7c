from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from npuperf.explore import processes


@pytest.mark.parametrize(("platform", "jobs", "workers"), [("win32", 128, 61), ("win32", 8, 8), ("linux", 128, 128)])
def test_a_pool_has_no_more_workers_than_the_platform_allows(platform, jobs, workers, monkeypatch):
    """The documentation of ProcessPoolExecutor gives the limit."""
    monkeypatch.setattr(processes, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(processes, "ProcessPoolExecutor", executor := Mock())
    with processes.local_pool(jobs):
        assert executor.call_args.args == (workers,)
