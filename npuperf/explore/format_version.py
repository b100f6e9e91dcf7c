"""The version of saved JSON results. It rises only when a key is removed or changes its meaning."""

FORMAT_VERSION = 1
