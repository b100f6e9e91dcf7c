"""How long jobs take on memories of given speeds. docs/model.md works through one.

A command is a pipeline of three stages: inputs and weights come in, the MAC array works, and outputs leave. It lasts
as long as its slowest stage, plus the first block's way through those before and the last block's through those after.
Every result rises with each latency and falls with each bandwidth, which is what makes designs comparable.
"""

from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.columns import Demands
from npuperf.cost.demand import Role, Stream
from npuperf.cost.memory import PortCycles, StreamCycles, paused_share, port_cycles, port_of, stream_cycles
from npuperf.hardware import Area, Points

# A table with more numbers than this is timed in parts, which fit the CPU's cache and skip the streams that they lack.
_SPLIT_FROM_ELEMENTS = 2**15


class JobCycles(NamedTuple):
    """Demands x points, in whole cycles."""

    # From asking for the first commands, inputs or weights until work can begin on them.
    command_lead: Array
    input_lead: Array
    weight_lead: Array
    # From the beginning of the work until the weights are all in, the MAC array is free, and the output stage is.
    weight_rest: Array
    body: Array
    span: Array
    # The parts of those last two that cannot be done before the job before has ended.
    dependent_body: Array
    dependent_span: Array
    # The output stage's own time, and the wait for its last write.
    output: Array
    tail: Array
    # With memory out of the way; and the cycles in which a unit is only being started.
    compute: Array
    overhead: Array
    ports: dict[Area, PortCycles]


class _Memories(NamedTuple):
    """What the memories make of one command."""

    # For each role, the slowest of its streams.
    roles: dict[Role, StreamCycles]
    ports: dict[Area, PortCycles]
    # The busiest port, without the first piece of input; and without the last block of output too.
    after_filling: Array
    before_draining: Array
    paused_share: Array


def _most(*cycles: Array) -> Array:
    return reduce(np.maximum, cycles)


def _on_memories(demands: Demands, compute: Array, points: Points) -> _Memories:
    zero, blocking = np.zeros_like(compute), demands.blocking
    streams, ports = dict[Stream, StreamCycles](), {}
    after_filling = before_draining = paused = zero
    filled = {Role.PIECES: 1 - blocking.first_piece_share}
    drained = filled | {Role.OUT: 1 - blocking.last_block_share}
    for area, traffic in demands.traffic.items():
        port = port_of(points, area)
        here = {stream: stream_cycles(one, stream, port, points) for stream, one in traffic.items()}
        bandwidth, slots = port_cycles(traffic, here, {}, port)
        # DMA writes to the SRAM, and so takes none of its read slots.
        shared = bandwidth if area is Area.SRAM else np.maximum(bandwidth, slots)
        ports[area] = PortCycles(bandwidth, shared, _most(bandwidth, slots, *(one.total for one in here.values())))
        # A memory that holds no feature maps is as busy without them.
        used = {stream.role for stream in here}
        unfilled = port_cycles(traffic, here, filled, port) if Role.PIECES in used else (bandwidth, slots)
        undrained = port_cycles(traffic, here, drained, port) if Role.OUT in used else unfilled
        after_filling, before_draining = _most(after_filling, *unfilled), _most(before_draining, *undrained)
        pauses = port.paused_share.any()
        for stream, cycles in here.items():
            # A stream takes its memories in turn.
            streams[stream] = _in_turn(streams[stream], cycles) if stream in streams else cycles
            if pauses and stream.role is not Role.COMMANDS:
                paused = np.maximum(paused, paused_share(demands, stream, cycles, compute, port))
    roles = dict.fromkeys(Role, unused := StreamCycles(*[zero] * 5))
    for stream, cycles in streams.items():
        beside = roles[stream.role]
        roles[stream.role] = cycles if beside is unused else StreamCycles(*map(np.maximum, beside, cycles))
    return _Memories(roles, ports, after_filling, before_draining, paused)


def _in_turn(one: StreamCycles, other: StreamCycles) -> StreamCycles:
    return StreamCycles(*map(np.add, one, other))._replace(trip=np.maximum(one.trip, other.trip))


def _beyond_first_bufferful(stream: StreamCycles) -> Array:
    """A stream fills its buffer while the command before is still at work."""
    cycles: Array = stream.total * (1 - 1 / np.maximum(stream.refills, 1))
    return cycles


def job_cycles(demands: Demands, points: Points) -> JobCycles:
    shape, compact = (len(demands.each), points.size), points.compact
    if prod(shape) < _SPLIT_FROM_ELEMENTS:
        return _job_cycles(demands, compact)
    ports = {area: PortCycles(*np.zeros((len(PortCycles._fields), *shape))) for area in demands.traffic}
    cycles = JobCycles._make([*np.empty((len(JobCycles._fields) - 1, *shape)), ports])
    for rows, alike in demands.by_external_streams():
        part = _job_cycles(alike, compact)
        for column, values in zip(cycles[:-1], part[:-1], strict=True):
            column[rows] = values
        for area, port in part.ports.items():
            for column, values in zip(ports[area], port, strict=True):
                column[rows] = values
    return cycles


def _job_cycles(demands: Demands, points: Points) -> JobCycles:
    blocking = demands.blocking
    idle = blocking.blocks * points["block_cycles"]
    array = np.maximum(demands.mac_cycles, demands.decode_cycles)
    compute = np.maximum(array, demands.output_cycles) + blocking.uneven_cycles + idle
    memories = _on_memories(demands, compute, points)
    pieces, operands, weight_stream, late, commands, dma, out = memories.roles.values()
    stalled = compute / (1 - memories.paused_share)
    is_output_bound = demands.output_cycles > array

    # Stage one. A piece is asked for only once a buffer is free, so its wait and its work are shared among the buffers.
    writing_in = blocking.input_words * points["ifm_fill_cycles"]
    inputs = np.maximum(pieces.total, writing_in)
    waited_for = np.maximum(blocking.fetches * pieces.trip + np.maximum(pieces.moving, writing_in), inputs)
    buffer_bound = (waited_for + array) / blocking.buffers * (blocking.fetches > blocking.buffers)
    weights, weight_rest = weight_stream.total, _beyond_first_bufferful(weight_stream)
    first_weights = weights / np.maximum(weight_stream.refills, 1)

    # Stage two.
    fed = _most(
        np.where(is_output_bound, array + idle, stalled),
        inputs * (1 - blocking.first_piece_share) + array * blocking.last_piece_share,
        buffer_bound,
    )
    working = _most(
        np.maximum(fed, weight_rest) if points.config.npu.sequencer.overlapped_weight_loads else fed + weight_rest,
        _beyond_first_bufferful(operands),
        dma.trip + np.maximum(dma.moving, dma.holding),
        # The last bufferful takes a whole round trip, however little it holds.
        np.ceil(dma.refills) * (dma.trip + points["refill_cycles"]),
        memories.before_draining,
    )
    first_block = _most(
        array * blocking.first_block_share, weights * blocking.first_block_share, inputs * blocking.first_input_share
    )
    first_output = first_block * (1 - blocking.early_share)

    # Stage three. The array waits when both of its blocks of accumulators are full.
    output = _most(np.where(is_output_bound, stalled, demands.output_cycles), out.total, _beyond_first_bufferful(late))
    in_accumulators = np.minimum(blocking.last_block_share + blocking.first_block_share, 1)
    body = np.maximum(working, first_output + output * (1 - in_accumulators))
    last_output = working * (1 - blocking.last_block_share * blocking.early_share) + output * blocking.last_block_share
    span = _most(body, last_output, first_output + output, memories.after_filling)

    starting = np.where(demands.on_engine, points["issue_cycles"], points["dma_start_cycles"]) + demands.fixed_cycles
    body, span = body + starting, span + starting
    input_lead = np.maximum(pieces.trip, operands.trip) + inputs * blocking.first_piece_share
    weight_lead = _most(weight_stream.trip, first_weights, late.trip)
    # Like commands follow one another at the pace of their slowest stage, or of the wait for the one before. Weights
    # are asked for only when those before are all in.
    waits, dependent = demands.head_start < 1, 1 - demands.head_start
    busiest = _most(weights, weight_lead + weight_rest, *(port.total for port in memories.ports.values()))
    repeating = (demands.issues - 1) * _most(body, output, busiest, waits * (out.trip + input_lead + span * dependent))
    every, up = demands.issues, np.ceil
    return JobCycles(
        command_lead=up(commands.trip),
        input_lead=up(input_lead),
        weight_lead=up(weight_lead),
        weight_rest=up(weight_rest + repeating),
        body=up(body + repeating),
        span=up(span + repeating),
        dependent_body=up(body * dependent + repeating),
        dependent_span=up(span * dependent + repeating),
        output=up(output * every),
        tail=up(out.trip),
        compute=up(compute * every),
        overhead=up((starting + idle) * every),
        ports={
            area: PortCycles(port.bandwidth * every, np.floor(port.shared * every), port.total * every)
            for area, port in memories.ports.items()
        },
    )
