"""What Vela decided for each pass, read from the files that it compiles, beside the same pass as npuperf lowers it."""

from difflib import SequenceMatcher
from pathlib import Path
from subprocess import CalledProcessError
from typing import NamedTuple

from planner import KEYS, SETUPS, compiled, config_file

import npuperf
from npuperf.backends.blocks.abilities import abilities_of
from npuperf.backends.blocks.compiled.layers import DecodedPass
from npuperf.backends.blocks.compiled.program import decoded
from npuperf.backends.blocks.planning.program import Program, Storage, compile_program
from npuperf.rewrites import deployable

# Other sizes of array show which habits belong to a family. The planner's accuracy is not reported on them.
MORE_SETUPS = {
    name: dict(zip(KEYS, hardware, strict=True))
    for name, hardware in (
        ("u55-32", ("ethos-u55-32", "Ethos_U55_High_End_Embedded", "Shared_Sram")),
        ("u85-128-flash", ("ethos-u85-128", "Ethos_U85_SYS_Flash_High", "Shared_Sram")),
    )
}
ALL_SETUPS = SETUPS | MORE_SETUPS


class Compiled(NamedTuple):
    model: Path
    setup: str
    config: npuperf.Config
    program: Program
    # By the index of our pass. Those that Vela lowers in another way are left out.
    passes: dict[int, DecodedPass]

    @property
    def family(self):
        return self.model.stem.rpartition("_")[0]


def _likeness(work, ofm):
    return work.engine, work.rows.size, work.columns.size, ofm


def compiled_ways(model, folder, setups=ALL_SETUPS):
    graph = deployable(npuperf.load_model(model))
    for setup, settings in setups.items():
        try:
            runs = decoded(npuperf.load_model(compiled(model, setup, folder, settings))).runs.values()
        except CalledProcessError:
            continue
        config = npuperf.load_config(config_file(setup), **settings)
        program = compile_program(graph, abilities_of(config.npu), False, Storage())
        theirs = [one for run in runs for one in run.layers if one.chain]
        matcher = SequenceMatcher(
            None,
            [_likeness(step.work, step.work.ofm) for step in program.passes],
            [_likeness(one.chain[0].work, one.ofm) for one in theirs],
            autojunk=False,
        )
        matches = matcher.get_matching_blocks()
        passes = {ours + step: theirs[other + step] for ours, other, count in matches for step in range(count)}
        yield Compiled(model, setup, config, program, passes)
