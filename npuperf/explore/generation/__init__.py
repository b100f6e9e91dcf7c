"""A language model's prefill and decode, each as an estimate of its own."""
