import shutil
from pathlib import Path

import pytest
from builders import Net
from firmware_check import linked, remade
from tflite_writer import write_tflite

import npuperf
from npuperf.explore.boards.catalogue import shipped_boards

pytestmark = pytest.mark.vela

PLACEMENTS = [
    config
    for board in shipped_boards()
    for config in board.placements
    if config.names.accelerator_config.startswith("ethos-u")
]


@pytest.mark.parametrize("config", PLACEMENTS, ids=lambda one: f"{one.names.system_config}-{one.names.memory_mode}")
def test_vela_takes_the_settings_of_every_board(model, config):
    deployment = npuperf.deploy(model, config)
    (build,) = deployment.builds
    assert deployment.fits
    assert [attempt.failure for attempt in build.attempts if attempt.failure] == []
    assert build.compiled.summary["cpu_operators"] == 0


def test_two_models_share_a_small_sram_and_load_in_their_arenas(model):
    from micro_oracle import is_enough

    net = Net((1, 32, 32, 4))
    net.add(net.conv(net.depthwise(net.conv(net.input, 32, 3)), 4), net.input)
    write_tflite(net.graph(), model)
    folder, models = Path("firmware"), [model, shutil.copy(model, "it's $HOME.tflite")]
    config = npuperf.load_config("himax-we2.ini", Sram_capacity=100_000, pointer_bytes=8, ignore_ops="ADD")
    assert 2 * npuperf.deploy(model, config).builds[0].compiled.summary["tensor_arena_bytes"] > 100_000
    assert npuperf.deploy(models, config, output_dir=folder, together=True).fits
    programs = {name: linked(folder, name) for name in ("net", "it's $HOME")}
    assert sum(program.arena_bytes for program in programs.values()) <= 100_000
    for name, program in programs.items():
        assert program.methods == ["AddAdd", "AddEthosU"]
        assert program.model == remade(folder, name)
        assert is_enough(program.model, program.arena_bytes)
