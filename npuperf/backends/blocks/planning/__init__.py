"""The decisions that a compiler would take: fusion, blocks, cascades and buffers."""
