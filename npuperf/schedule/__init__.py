"""Decisions: placement, lowering, fusion, blocks, cascades, buffering and allocation."""
