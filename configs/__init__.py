"""The accelerators, boards and hosts that ship with npuperf."""
