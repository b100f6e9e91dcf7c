"""A co-processor behind a host link, such as the Edge TPU, which keeps weights on chip between inferences."""
