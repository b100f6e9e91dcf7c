"""The registry of operators: for each kind its counts and, optionally, its shape rule and its lowering."""

# Importing the built-in rules registers them.
from npuperf.ops import rules as rules
from npuperf.ops import shapes as shapes
from npuperf.ops.counting import count, count_macs
from npuperf.ops.counts import Counts
from npuperf.ops.plugins import load_plugin
from npuperf.ops.registry import Definition, register_operator, rule_for

__all__ = ["Counts", "Definition", "count", "count_macs", "load_plugin", "register_operator", "rule_for"]
