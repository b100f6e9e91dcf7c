"""Small networks that are each estimated once, as an architecture search does.

Usage: python benchmarks/search_loop.py CONFIG [SEED] prints the seconds that one takes.
"""

import sys
import time
from pathlib import Path
from random import Random

import npuperf

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "helpers"))
from builders import Net

LAYERS, MOST_CHANNELS, NETWORKS = 12, 100, 60
IMAGE = (1, 32, 32, 3)


def new_network(seed: int) -> npuperf.Graph:
    """Every layer's width and weights are drawn afresh, so no network finds its layers already costed."""
    random, net = Random(seed), Net(IMAGE, seed=seed)
    features = net.input
    for layer in range(LAYERS):
        channels, kernel, stride = random.randint(8, MOST_CHANNELS), random.choice((1, 3)), 1 + (layer % 4 == 3)
        features = net.conv(features, channels, kernel, stride, fused_activation_function="RELU")
    return net.graph()


def main(config_file: str, seed: str = "0") -> None:
    config = npuperf.load_config(config_file)
    first, *others = (new_network(int(seed) * (NETWORKS + 1) + number) for number in range(NETWORKS + 1))
    # The first call imports the package.
    npuperf.estimate(first, config)
    start = time.perf_counter()
    for network in others:
        npuperf.estimate(network, config)
    print((time.perf_counter() - start) / NETWORKS)


if __name__ == "__main__":
    main(*sys.argv[1:])
