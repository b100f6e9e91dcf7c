from onnx_fuzzer import is_accepted

import npuperf


def test_a_damaged_model_is_estimated_or_refused(tmp_path):
    config = npuperf.load_config("ethos-u55.ini")
    assert {is_accepted(seed, tmp_path, config) for seed in range(200)} == {True, False}
