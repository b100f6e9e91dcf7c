"""Where a TFLite LSTM keeps its operands."""

INPUT_MATRICES = range(1, 5)
RECURRENT_MATRICES = range(5, 9)
GATE_MATRICES = range(1, 9)
PEEPHOLES = range(9, 12)
GATE_BIASES = range(12, 16)
PROJECTION, PROJECTION_BIAS = 16, 17
STATES = HIDDEN_STATE, CELL_STATE = 18, 19
LAYER_NORM_GAINS = range(20, 24)
# A bidirectional one repeats everything up to the projection's bias, this many places on.
BACKWARD_OFFSET = 17
AUXILIARY_MATRICES = range(40, 48)
