"""NPUs that compute their output block by block: Ethos-U, NVDLA and systolic arrays."""
