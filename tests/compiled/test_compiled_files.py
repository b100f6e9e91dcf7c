import csv
import json
import struct
from dataclasses import replace

import pytest
from assembler import (
    ARENA_BYTES,
    CONSTANT_BYTES,
    CONSTANTS,
    IMAGE,
    RESULT,
    Assembler,
    Map,
    Memories,
    small_network,
    tensor_for,
    write_compiled,
    write_small_network,
)
from builders import Net, constant
from command_line import run
from tflite_writer import write_tflite

import npuperf
from npuperf.graph import DType, Graph, Operator

# 8x8 outputs: 16 channels from 3x3x4 inputs, 16 from 3x3, and 32 from 16.
MACS = [64 * 16 * 36, 64 * 16 * 9, 64 * 32 * 16]


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_small_network(tmp_path / "model_vela.tflite")


def column(result, name):
    return [row[name] for row in result.pass_rows]


def rows_of(done):
    assert done.status == 0, done.err
    return list(csv.DictReader(done.out.splitlines()))


def test_each_layer_is_one_pass(model):
    result = npuperf.estimate(model, "ethos-u55.ini")
    assert column(result, "operators") == ["CONV_2D", "DEPTHWISE_CONV_2D", "CONV_2D"]
    assert column(result, "ifm_shape") == ["8x8x4", "8x8x16", "8x8x16"]
    assert column(result, "ofm_shape") == ["8x8x16", "8x8x16", "8x8x32"]
    assert column(result, "streaming_strategy") == ["cascade", "cascade", "whole+staged weights"]
    assert column(result, "nn_macs") == MACS
    assert sum(column(result, "cycles_total")) == result.cycles_total > sum(MACS) / 128


def test_sizes_are_the_files_own(model):
    summary = npuperf.estimate(model, "ethos-u55.ini").summary
    assert summary["sram_memory_used"] * 1024 == ARENA_BYTES
    assert summary["off_chip_flash_memory_used"] * 1024 == CONSTANT_BYTES
    assert summary["command_stream_bytes"] == len(small_network().payload())
    assert summary["total_original_weights"] == 16 * 36 + 16 * 9 + 32 * 16
    assert summary["total_npu_encoded_weights"] == 512 + 160 + 2 * 272
    assert summary["model_file_bytes"] == model.stat().st_size


def test_the_memory_map_is_found_from_the_addresses(model):
    held = npuperf.estimate(model, "ethos-u55.ini").allocations
    assert sorted((one.offset_bytes, one.size_bytes, one.kind, one.first_pass, one.last_pass) for one in held) == [
        (0, 256, "feature map", 0, 1),
        (256, 512, "rolling buffer", 0, 1),
        (768, 1024, "feature map", 0, 2),
        (1792, 2048, "feature map", 2, 2),
        (3840, 432, "weight buffer", 1, 2),
        (4272, 432, "weight buffer", 1, 2),
    ]
    assert {"image", "result"} < {one.name for one in held}


def test_cpu_operators_are_timed_and_explained(tmp_path):
    result = npuperf.estimate(write_small_network(tmp_path / "m.tflite", softmax=True), "ethos-u55.ini")
    (fallback,) = result.fallbacks
    assert (fallback.operator_type, result.summary["npu_runs"]) == ("SOFTMAX", 1)
    assert fallback.seconds == pytest.approx(result.summary["cpu_time"]) != 0
    assert result.sram_bytes == ARENA_BYTES + 8 * 8 * 32


def test_runs_share_their_constants_and_are_started_one_by_one(tmp_path):
    maps = [Map(256 * index, (4, 4, 16)) for index in range(3)]
    tensors, memories = [tensor_for(f"t{index}", one) for index, one in enumerate(maps)], Memories(512, 768)
    payloads = [Assembler().conv(maps[at], maps[at + 1], (CONSTANTS, 0, 272)).payload() for at in range(2)]
    runs = [memories.run(payload, [tensors[at]], [tensors[at + 1]]) for at, payload in enumerate(payloads)]
    summary = npuperf.estimate(
        write_compiled(tmp_path / "m.tflite", runs, tensors[:1], tensors[2:]), "ethos-u55.ini"
    ).summary
    assert (summary["npu_runs"], summary["off_chip_flash_memory_used"]) == (2, 0.5)
    assert summary["total_npu_encoded_weights"] == 272


def test_a_run_inside_a_branch_is_timed_on_the_npu(tmp_path):
    image, result = tensor_for("image", IMAGE), tensor_for("result", RESULT)
    npu = Memories(CONSTANT_BYTES, ARENA_BYTES).run(small_network().payload(), [image], [result])
    branches = {"then_subgraph_index": 1, "else_subgraph_index": 1}
    outer = [replace(one, arena_offset=None) for one in (image, result)]
    choice = Operator("IF", (constant(True, DType.BOOL), outer[0]), (outer[1],), branches)
    body = Graph("body", (image,), (result,), (npu,))
    path = write_tflite(Graph("m", (outer[0],), (outer[1],), (choice,)), tmp_path / "m.tflite", subgraphs=[body])
    estimate = npuperf.estimate(path, "ethos-u55.ini")
    assert (column(estimate, "placement"), estimate.nn_macs) == (["CPU", "NPU", "NPU", "NPU"], sum(MACS))


def test_the_memory_mode_says_where_the_regions_lie(tmp_path):
    path = write_small_network(tmp_path / "m.tflite", "u65-256", has_cache=True)
    dedicated, shared = (
        npuperf.estimate(path, npuperf.load_config("ethos-u65.ini", memory_mode=mode))
        for mode in ("Dedicated_Sram", "Shared_Sram")
    )
    assert (dedicated.sram_bytes, dedicated.summary["dram_memory_used"] * 1024) == (864, 3840 + CONSTANT_BYTES)
    assert (shared.sram_bytes, shared.summary["dram_feature_map_write_bytes"]) == (864 + 3840, 0)
    assert dedicated.summary["dram_feature_map_write_bytes"] == 2 * 8 * 8 * 16 + 8 * 8 * 32
    assert [any("keeps both in SRAM" in note for note in one.notes) for one in (dedicated, shared)] == [False, True]


@pytest.mark.parametrize("npu", ["u65-256", "u85-256"])
@pytest.mark.parametrize("config", ["ethos-u55.ini", "ethos-u85.ini", "Arm/vela.ini"])
def test_a_file_with_no_cache_has_its_arena_in_sram_by_default(npu, config, tmp_path):
    plain, cached = (write_small_network(tmp_path / f"{has}.tflite", npu, has_cache=has) for has in (False, True))
    result = npuperf.estimate(plain, config)
    assert (result.summary["memory_mode"], result.sram_bytes) == ("Shared_Sram", 4704)
    assert npuperf.estimate(cached, config).sram_bytes == 864
    assert run("estimate", plain, "--config", config, "--arena-cache-size", "4KiB", "--require", "fits").status == 1


def test_a_mode_that_is_named_stands_for_a_file_with_no_cache(tmp_path):
    path = write_small_network(tmp_path / "m.tflite", "u65-256")
    for config in (npuperf.load_config("ethos-u65.ini", memory_mode="Dedicated_Sram_384KB"), "nxp-imx93.ini"):
        assert npuperf.estimate(path, config).summary["memory_mode"] == "Dedicated_Sram_384KB"


def test_a_file_with_an_empty_cache_keeps_its_arena_in_dram(tmp_path):
    memories, image, result = Memories(CONSTANT_BYTES, 4704), tensor_for("image", IMAGE), tensor_for("result", RESULT)
    memories.cache = replace(memories.arena, name="scratch_fast", shape=(0,))
    operators = [memories.run(small_network("u85-256").payload(), [image], [result])]
    assert (
        npuperf.estimate(
            write_compiled(tmp_path / "m.tflite", operators, [image], [result]), "ethos-u85.ini"
        ).sram_bytes
        == 0
    )


def test_one_command_mixes_npus(model, tmp_path):
    others = [write_small_network(tmp_path / f"{npu}.tflite", npu) for npu in ("u65-512", "u85-1024")]
    names = [row["accelerator_configuration"] for row in rows_of(run("estimate", model, *others, "--format", "csv"))]
    assert names == ["Ethos_U55_128", "Ethos_U65_512", "Ethos_U85_1024"]


def test_a_boards_npu_gives_way_with_a_note(model):
    done = run("estimate", model, "--config", "himax-we2.ini")
    assert done.status == 0
    assert "compiled for an ethos-u55-128, which is used in place of the config's ethos-u55-64" in done.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--accelerator-config ethos-u55-256", "compiled for an ethos-u55-128, and cannot run with accelerator_config"),
        ("--set macs=512", "cannot run with macs=512"),
        ("--config nvdla.ini", "Pass an Ethos-U config"),
        ("--config stm32n6.ini", "Pass an Ethos-U config"),
        ("--optimise Size", "its schedule is settled, and optimise=Size"),
        ("--set local_ram_bytes=64KiB", "its schedule is settled"),
        ("--ignore-ops ADD", "its schedule is settled"),
        ("--disable-chaining", "its schedule is settled"),
        ("--cpu-only", "cannot run on the CPU alone"),
        ("--input-shape image=1x4x4x4", "its shapes are settled"),
    ],
)
def test_another_npu_or_schedule_is_a_clear_error(model, flags, message):
    done = run("estimate", model, *flags.split())
    assert (done.status, done.out) == (2, "")
    assert message in " ".join(done.err.split())


def test_a_budget_is_checked_but_changes_nothing(model):
    tight, loose = (
        npuperf.estimate(model, npuperf.load_config("ethos-u55.ini", arena_cache_size=size)) for size in (4096, 2**20)
    )
    assert (tight.fits, tight.summary["misses_by_bytes"], loose.fits) == (False, ARENA_BYTES - 4096, True)
    assert tight.cycles_total == loose.cycles_total


def test_commands_that_reach_past_their_memory_are_an_error(tmp_path):
    payload = Assembler().conv(IMAGE, RESULT._replace(address=2**20), (CONSTANTS, 0, 16)).payload()
    with pytest.raises(npuperf.ModelError, match=r"damaged: it reaches byte 1,050,624 of the arena"):
        npuperf.estimate(write_small_network(tmp_path / "m.tflite", payload=payload), "ethos-u55.ini")


def test_every_output_is_written_and_advice_keeps_the_schedule(model, tmp_path):
    flags = ("--config", "himax-we2.ini", "--html", "--xlsx", "--trace", "--advise", "--output-dir", "out")
    done = run("estimate", model, *flags, "--format", "json")
    assert done.status == 0, done.err
    assert len(list((tmp_path / "out").iterdir())) >= 7
    advice = npuperf.advise(npuperf.estimate(model, "ethos-u55.ini"))
    kinds = {suggestion.kind for suggestion in advice.suggestions}
    assert "faster_memory" in kinds and kinds <= {"faster_memory", "memory_mode"}
    assert json.loads(done.out)["advice"] == []
    assert json.loads(done.out)["summary"]["nn_macs"] == sum(MACS)


def test_analyze_counts_the_passes(model):
    analysis = npuperf.analyze(model)
    assert [operator.macs for operator in analysis.operators] == MACS
    assert analysis.totals.params == 16 * 36 + 16 * 9 + 32 * 16 + (16 + 16 + 32)
    assert not analysis.uncounted


def test_a_comparison_with_the_source_uses_its_names(model):
    net = Net((1, 8, 8, 4))
    net.conv(net.depthwise(net.conv(net.input, 16, 3)), 32)
    config = npuperf.load_config("ethos-u55.ini", accelerator_config="ethos-u55-128")
    comparison = npuperf.compare(npuperf.estimate(net.graph(), config), npuperf.estimate(model, config))
    paired = {change.name for change in comparison.pass_changes if change.time_before and change.time_after}
    assert paired - {"(host overhead)"} == {operator.name for operator in net.operators}
    assert len(comparison.pass_changes) == 4


def test_a_sweep_varies_memories_and_clocks_but_not_the_npu(model):
    vary = {"core_clock": ["100MHz", "200MHz"], "OffChipFlash_clock_scale": [0.01, 0.1]}
    table = npuperf.sweep(model, "ethos-u55.ini", vary, jobs=1).table
    for _, row in table.iterrows():
        config = npuperf.load_config("ethos-u55.ini", **{key: row[key] for key in vary})
        assert row["inference_time"] == pytest.approx(npuperf.estimate(model, config).inference_time)
    assert table["inference_time"].nunique() == 4
    sizes = {"accelerator_config": ["ethos-u55-128", "ethos-u55-256"]}
    reasons = npuperf.sweep(model, "ethos-u55.ini", sizes, jobs=1).table["reason"].fillna("")
    assert ["compiled for an ethos-u55-128" in reason for reason in reasons] == [False, True]


def test_calibration_finds_the_speed_that_made_the_runs(model, tmp_path):
    slow = npuperf.load_config("ethos-u55.ini", OffChipFlash_clock_scale=0.01)
    longer = small_network().conv(IMAGE, RESULT, (CONSTANTS, 0, 1024), kernel=3, pad=1)
    models = [model, write_small_network(tmp_path / "other.tflite", payload=longer.payload())]
    runs = [f"{path.name},{npuperf.estimate(path, slow).cycles_total}" for path in models]
    (tmp_path / "runs.csv").write_text("\n".join(["model,npu_cycles", *runs]))
    fitted = npuperf.calibrate(tmp_path / "runs.csv", "ethos-u55.ini", fit=["bandwidth"]).config
    assert fitted.value("OffChipFlash_clock_scale") == pytest.approx(0.01, rel=0.1)


def test_a_product_of_two_maps_counts_on_an_npu_that_multiplies_and_sums_in_turn(tmp_path):
    left, products, result = Map(0, (1, 8, 16)), Map(1024, (1, 8, 16), bits=32), Map(2048, (1, 8, 4))
    code = Assembler()
    for index in range(4):
        code.elementwise("MUL", products, left, Map(256 + 16 * index, (1, 1, 16)))
        # The registers of a 1x1 convolution, but started as a sum over channels.
        code.conv(products, result, (CONSTANTS, 0, 0), channels=range(index, index + 1)).words.pop()
        code.short(5, 2)
    estimate = npuperf.estimate(write_small_network(tmp_path / "m.tflite", payload=code.payload()), "ethos-u55.ini")
    assert column(estimate, "operators") == ["MUL", "BATCH_MATMUL"]
    assert (estimate.nn_macs, estimate.pass_rows[1]["ofm_shape"]) == (8 * 16 * 4, "1x8x4")


def test_a_branch_in_the_stream_is_noted(tmp_path):
    payload = small_network("u85-256").long(0x100, 0).payload()
    result = npuperf.estimate(write_small_network(tmp_path / "m.tflite", payload=payload), "ethos-u85.ini")
    assert any("each command is timed once" in note for note in result.notes)


def test_a_plan_for_other_tensors_is_set_aside_with_a_note(model):
    # The plan is a vector of 32 bytes: three words of header, and five tensors. This drops the last.
    plan = struct.pack("<4i", 32, 0, 1, 5)
    model.write_bytes(model.read_bytes().replace(plan, struct.pack("<4i", 28, 0, 1, 4)))
    result = npuperf.estimate(model, "ethos-u55.ini")
    assert any("TFLite Micro will refuse the file" in note for note in result.notes)
    assert result.runs is False and "OfflineMemoryAllocation" in result.reason
    assert result.sram_bytes == ARENA_BYTES + 8 * 8 * (4 + 32)


def test_two_runs_may_write_one_tensor(tmp_path):
    image, result, memories = tensor_for("image", IMAGE), tensor_for("result", RESULT), Memories(512, ARENA_BYTES)
    halves = (Assembler().conv(IMAGE, RESULT, (CONSTANTS, 0, 64), channels=range(at, at + 16)) for at in (0, 16))
    runs = [memories.run(code.payload(), [image], [result]) for code in halves]
    estimate = npuperf.estimate(write_compiled(tmp_path / "m.tflite", runs, [image], [result]), "ethos-u55.ini")
    assert estimate.nn_macs == 8 * 8 * 32 * 4
    assert column(estimate, "sram_used") == [8 * 8 * (4 + 32)] * 2
