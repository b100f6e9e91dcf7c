"""The `npuperf` command."""
