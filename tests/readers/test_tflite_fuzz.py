from fuzzing import accepted_by


def test_damaged_files_give_a_result_or_a_clear_error():
    assert 0 < accepted_by("tflite_fuzzer", 400) < 400
