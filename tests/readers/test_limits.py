import pytest
from builders import Net

import npuperf


def test_a_few_operators_that_become_too_many_passes_are_refused():
    """A softmax takes about 30."""
    net = Net((1, 8))
    x = net.input
    for _ in range(8000):
        x = net.op("SOFTMAX", [x], beta=1.0)
    with pytest.raises(npuperf.ModelError, match="more than 200,000 passes"):
        npuperf.estimate(net.graph(), "ethos-u55.ini")
