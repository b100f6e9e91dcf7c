"""An NPU performance estimator."""
