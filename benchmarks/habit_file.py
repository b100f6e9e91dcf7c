"""Writes fitted habits to configs/vela-habits.toml."""

import tomllib

from npuperf.backends.blocks.habits import FITTED

HEADING = """\
# Figures of `Habits`, in npuperf/backends/blocks/habits.py, which says what each one means.
# All are fitted to what Vela 5.2.0 compiles for the generated networks of seeds 0 to 104:
# the tastes in blocks by benchmarks/block_tastes.py, and the others by benchmarks/habits.py, with 14 large ones more.
"""


def _table(name, figures):
    return f"\n[{name}]\n" + "".join(f"{key} = {value:.3g}\n" for key, value in figures.items())


def write_habits(by_rules):
    """Figures that are not given stay as they are."""
    text = HEADING
    for rules, old in tomllib.loads(FITTED.read_text(encoding="utf-8")).items():
        figures = old | by_rules.get(rules, {})
        tastes = {name: powers for name, powers in figures.items() if isinstance(powers, dict)}
        text += _table(rules, {name: value for name, value in figures.items() if name not in tastes})
        text += "".join(_table(f"{rules}.{name}", powers) for name, powers in tastes.items())
    FITTED.write_text(text, encoding="utf-8")
