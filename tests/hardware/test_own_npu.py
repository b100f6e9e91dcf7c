"""Accelerators that do not exist yet."""

import pytest
from builders import Net
from command_line import run

import npuperf
from npuperf.text_files import SHIPPED


def convolution_and_pool():
    net = Net((1, 16, 16, 64))
    net.pool(net.conv(net.input, 96, 3, zeros=0.8))
    return net.graph()


def estimate(file="ethos-u85.ini", **settings):
    return npuperf.estimate(convolution_and_pool(), npuperf.load_config(file, **settings))


def test_a_mac_count_derives_the_rest_and_shows_it():
    npu = npuperf.load_config("ethos-u85.ini", macs=768).npu
    # 768 MACs over 8 lanes are 96 outputs: 1.5 times the U85-512's, whose output stage takes 1/8 cycle an element.
    assert npu.array.micro_blocks == ((2, 2, 24),)
    assert npu.output.output_cycles == pytest.approx(1 / 8 / 1.5)
    assert 48 * 1024 < npu.ram.local_ram_bytes < 1.5 * 48 * 1024
    assert "; derived from macs\nmicro_blocks=2x2x24" in run("configs", "ethos-u85.ini", "--set", "macs=768").out


def test_a_stated_key_wins_over_a_derived_one():
    config = npuperf.load_config("ethos-u85.ini", macs=768, local_ram_bytes="100KiB")
    assert (config.npu.array.macs, config.npu.ram.local_ram_bytes) == (768, 100 * 1024)


STATED = {"local_ram_bytes": 256 * 1024, "accumulator_ram_bytes": 8192, "ifm_granule_bytes": 512, "add_cycles": 0.5}
MINE = "[Accelerator.mine]\ninherit=Accelerator.systolic-ws\n" + "".join(f"{k}={v}\n" for k, v in STATED.items())


@pytest.mark.parametrize("size", [{"array_rows": 8, "array_columns": 8}, {"macs": 64}], ids=["shape", "macs"])
@pytest.mark.parametrize("where", ["flag", "[Defaults]", "[Accelerator.child]\ninherit=Accelerator.mine"])
def test_a_key_in_the_users_file_wins_wherever_the_size_is_set(where, size, tmp_path):
    later = "" if where == "flag" else "\n".join([where, *(f"{key}={value}" for key, value in size.items())])
    (file := tmp_path / "mine.ini").write_text(MINE + later)
    name = "child" if "child" in where else "mine"
    config = npuperf.load_config(file, accelerator_config=name, **size if where == "flag" else {})
    assert {key: config.value(key) for key in STATED} == STATED
    # What is not stated still follows: an output leaves each of the 8 columns in a cycle.
    assert (config.npu.array.macs, config.value("output_cycles")) == (64, 1 / 8)


def test_a_stated_granule_wins_over_a_later_size_of_ram(tmp_path):
    (file := tmp_path / "mine.ini").write_text(MINE)
    assert npuperf.load_config(file, local_ram_bytes="1MiB").value("ifm_granule_bytes") == 512


def test_an_edited_copy_of_a_shipped_file_is_the_users_own(tmp_path):
    edited = (SHIPPED / "systolic.ini").read_text().replace("max_kernel=32", "max_kernel=16")
    (copy := tmp_path / "systolic.ini").write_text(edited)
    own, shipped = (npuperf.load_config(file, array_rows=64).value("local_ram_bytes") for file in (copy, copy.name))
    assert own == 256 * 1024 < shipped


def test_a_printed_config_can_still_be_resized(tmp_path):
    (copy := tmp_path / "copy.ini").write_text(run("configs", "ethos-u85.ini").out, encoding="utf-8")
    config = npuperf.load_config(copy, macs=768)
    assert (config.npu.array.macs, config.value("local_ram_bytes")) == (768, 48 * 1024)


@pytest.mark.parametrize(("file", "cores", "gangs"), [("systolic.ini", 4, 4), ("ethos-u65.ini", 4, 2)])
def test_cores_multiply_the_array_however_it_is_given(file, cores, gangs):
    """The U65-512's cores work in pairs."""
    names = {"accelerator_config": "ethos-u65-512"} if "u65" in file else {}
    for size in ({"macs": 256}, {"array_rows": 16, "array_columns": 16}):
        config = npuperf.load_config(file, cores=cores, **names, **size)
        assert config.npu.array.macs == gangs * 256
        assert {key: config.value(key) for key in size} == size


def test_a_mac_count_that_no_array_has_is_refused():
    with pytest.raises(npuperf.ConfigError, match="macs=100 is not a multiple of 8"):
        npuperf.load_config("ethos-u85.ini", macs=100)


@pytest.mark.parametrize("file", ["ethos-u85.ini", "renesas-ra8p1.ini"])
def test_a_changed_npu_is_no_longer_validated(file):
    assert estimate(file, Sram_read_latency=9).summary["expected_error_percent"]
    assert estimate(file, macs=768).summary["expected_error_percent"] is None


def test_any_systolic_array_gets_the_error_of_an_unfitted_one(tmp_path):
    (file := tmp_path / "mine.ini").write_text("[Accelerator.mine]\ndataflow=Output_Stationary\nmacs=256\n")
    unfitted, fitted = (npuperf.load_config(name).validation for name in ("systolic.ini", "gemmini.ini"))
    assert unfitted.expected_error_percent >= fitted.expected_error_percent
    for result in (estimate(file), estimate("systolic.ini", array_rows=8), estimate("gemmini.ini", array_rows=8)):
        assert result.config.validation == unfitted
        assert result.summary["expected_error_percent"] >= unfitted.expected_error_percent


@pytest.mark.parametrize(
    "change", [{"dataflow": "block"}, {"backend": "streaming"}, {"expected_error_percent": "none"}]
)
def test_that_error_is_for_no_other_npu_and_gives_way_to_the_users(change):
    assert npuperf.load_config("systolic.ini", **change).validation.expected_error_percent is None


def test_an_npu_from_nothing(tmp_path):
    (file := tmp_path / "mine.ini").write_text("[Accelerator.mine]\narray_rows=16\narray_columns=48\n")
    result = estimate(file)
    assert result.summary["peak_macs_per_cycle"] == 16 * 48
    # 64 channels in and 96 out fill the array exactly.
    assert result.pass_rows[0]["cycles_npu"] == 16 * 16 * 9 * (64 // 16) * (96 // 48)


def test_weights_without_compression_take_a_byte_each():
    plain, packed = (
        estimate("systolic.ini", weight_compression=on).summary["total_npu_encoded_weights"] for on in (False, True)
    )
    assert packed < plain / 2 and plain == 96 * 9 * 64


@pytest.mark.parametrize(
    ("settings", "on_cpu"),
    [
        ({"unsupported_operators": "max_pool_2d"}, "MAX_POOL_2D:1"),
        ({"supported_operators": "MAX_POOL_2D, ADD"}, "CONV_2D:1"),
        ({"precisions": "int16"}, "CONV_2D:1 MAX_POOL_2D:1"),
    ],
)
def test_the_config_chooses_what_is_supported(settings, on_cpu):
    assert estimate(**settings).summary["cpu_operator_types"] == on_cpu


def test_a_misspelt_operator_gets_a_suggestion():
    with pytest.raises(npuperf.ConfigError, match="did you mean MAX_POOL_2D"):
        estimate(unsupported_operators="MAXPOOL_2D")
