"""Costs are arrays whose last axis runs over design points.

A point's result must not depend on which other points share its array. So costs use only operations that
IEEE 754 rounds exactly, and are rounded to whole numbers before they are summed.
"""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
