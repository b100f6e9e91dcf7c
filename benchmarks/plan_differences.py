"""Lines up a planned schedule with a compiled one, pass by pass, and names what was decided differently."""

from collections import Counter
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

# In the order in which a compiler decides them: a pass is counted under the first in which it differs.
DECISIONS = {
    "cascade": lambda row: bool(row["cascade"]),
    "stripe height": lambda row: row["stripe_height"],
    "cached maps": lambda row: [bool(row[f"bytes_dram_feature_map_{way}"]) for way in ("read", "write")],
    "staged weights": lambda row: "staged" in row["streaming_strategy"],
    "block": lambda row: [row[f"block_config_{axis}"] for axis in ("height", "width", "output_channels")],
}
KINDS = ("lowering or order", *DECISIONS, "the same")


class Pair(NamedTuple):
    """Two rows of the per-pass table. One is None where the other schedule has no such pass."""

    planned: dict | None
    compiled: dict | None

    @property
    def kind(self):
        if not (self.planned and self.compiled) or work_of(self.planned) != work_of(self.compiled):
            return KINDS[0]
        differing = (name for name, decided in DECISIONS.items() if decided(self.planned) != decided(self.compiled))
        return next(differing, KINDS[-1])

    @property
    def excess_cycles(self):
        planned, compiled = (row["cycles_total"] if row else 0 for row in self)
        return planned - compiled


def work_of(row):
    return row["engine"], row["kernel"], row["ofm_shape"]


def paired(planned, compiled):
    ours, theirs = ([row for row in one.pass_rows if row["placement"] == "NPU"] for one in (planned, compiled))
    matcher = SequenceMatcher(None, list(map(work_of, ours)), list(map(work_of, theirs)), autojunk=False)
    return [
        Pair(*rows)
        for _, first, end, other_first, other_end in matcher.get_opcodes()
        for rows in zip_longest(ours[first:end], theirs[other_first:other_end])
    ]


def excess_by_kind(pairs):
    """Cycles, with their sign."""
    excess = Counter()
    for pair in pairs:
        excess[pair.kind] += pair.excess_cycles
    return excess


def described(row):
    if not row:
        return ""
    block = "x".join(map(str, DECISIONS["block"](row)))
    outside = "".join(letter for letter, is_so in zip("rw", DECISIONS["cached maps"](row), strict=True) if is_so)
    marks = [f"cascade {row['cascade']}/{row['stripe_height']}"] * bool(row["cascade"])
    marks += ["staged"] * DECISIONS["staged weights"](row) + [f"dram {outside}"] * bool(outside)
    work = f"{row['engine'][:4]} {row['kernel']} {row['ofm_shape']}"
    return f"{work:22} {block:9} {row['cycles_total']:>8} {' '.join(marks)}"


def side_by_side(pairs):
    lines = [f"{'planned':68}| {'compiled':68}| differs in"]
    lines += [f"{described(pair.planned):68}| {described(pair.compiled):68}| {pair.kind}" for pair in pairs]
    return "\n".join(line.removesuffix(KINDS[-1]).rstrip() for line in lines)
