import pytest
from report_cases import many_passes
from tflite_writer import write_tflite


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_tflite(many_passes(4), tmp_path / "net.tflite")
