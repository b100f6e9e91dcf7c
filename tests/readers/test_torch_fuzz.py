from fuzzing import accepted_by


def test_damaged_exports_programs_and_tosa_graphs_give_a_result_or_a_clear_error():
    assert 0 < accepted_by("torch_fuzzer", 200) < 200
