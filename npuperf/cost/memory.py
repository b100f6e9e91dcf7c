"""How long one command's streams take on one memory."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.cost.columns import Demands, Traffic
from npuperf.cost.demand import Role, Stream
from npuperf.hardware import Area, Points


class Port(NamedTuple):
    """A memory as the NPU meets it, at each design point."""

    # Reads and writes together, and either alone.
    peak_bytes_per_cycle: Array
    one_way_bytes_per_cycle: Array
    # Stretched by the memory's pauses.
    read_trip_cycles: Array
    write_trip_cycles: Array
    reads_in_flight: Array
    writes_in_flight: Array
    pause_cycles: Array
    paused_share: Array


def peak_bytes_per_cycle(points: Points, area: Area) -> Array:
    return points[f"{area}_port_width"] * points[f"{area}_ports_used"] * points[f"{area}_clock_scale"]


def port_of(points: Points, area: Area) -> Port:
    ports, scale, period = (points[f"{area}_{key}"] for key in ("ports_used", "clock_scale", "pause_period"))
    # A clock scale is net of pauses, so a memory that comes nearer to its port's rate than they allow has shorter ones.
    paused_share = np.minimum(np.maximum(1 - scale, 0), points[f"{area}_pause_cycles"] / period)
    one_way_scale = np.minimum(scale, points["max_clock_scale"])
    # A memory reads and writes in turn. One with no latency and no cap is the bare port, which does both at once.
    is_bare_port = (points[f"{area}_read_latency"] == 0) & (scale >= points["max_clock_scale"] - paused_share - 1e-9)
    return Port(
        peak_bytes_per_cycle=peak_bytes_per_cycle(points, area) * (1 + is_bare_port),
        one_way_bytes_per_cycle=points[f"{area}_port_width"] * ports * one_way_scale,
        read_trip_cycles=(points[f"{area}_read_latency"] + points["turnaround_cycles"]) / (1 - paused_share),
        write_trip_cycles=(points[f"{area}_write_latency"] + points["turnaround_cycles"]) / (1 - paused_share),
        reads_in_flight=points[f"{area}_max_reads"] * ports,
        writes_in_flight=np.maximum(points[f"{area}_max_writes"], 1) * ports,
        pause_cycles=paused_share * period,
        paused_share=paused_share,
    )


class StreamCycles(NamedTuple):
    """Demands x points, with the memory to the stream alone."""

    total: Array
    # The bytes at the peak rate.
    moving: Array
    # Each burst holds one of the port's slots for a round trip, however short it is.
    holding: Array
    # One round trip, or 0 where the stream is not used.
    trip: Array
    # How often the stream's buffer is filled.
    refills: Array


def stream_cycles(traffic: Traffic, stream: Stream, port: Port, points: Points) -> StreamCycles:
    moving = traffic.size_bytes / port.one_way_bytes_per_cycle
    if stream.role is Role.OUT:
        trip = (traffic.size_bytes > 0) * port.write_trip_cycles
        holding = traffic.bursts * (port.write_trip_cycles / port.writes_in_flight)
        return StreamCycles(np.maximum(moving, holding), moving, holding, trip, np.zeros_like(traffic.bursts))
    trip = (traffic.size_bytes > 0) * port.read_trip_cycles
    holding = traffic.bursts * (port.read_trip_cycles / port.reads_in_flight)
    cores = points.config.npu.array.cores_in_lockstep if stream.has_buffer_per_core else 1
    refills = traffic.size_bytes / (points[stream.buffer_key] * cores if stream.buffer_key else np.inf)
    # A stream asks for no more than its buffer holds, so it moves one bufferful a round trip.
    waiting = refills * (port.read_trip_cycles + points["refill_cycles"])
    return StreamCycles(np.maximum(np.maximum(moving, holding), waiting), moving, holding, trip, refills)


class PortCycles(NamedTuple):
    """Demands x points, for all the streams on one memory."""

    # Moving the bytes at the peak rate.
    bandwidth: Array
    # The time for which DMA and the engine keep each other from the port.
    shared: Array
    # The port is occupied for this long, counting its limits on transfers in flight; or its slowest stream is.
    total: Array


def port_cycles(
    traffic: dict[Stream, Traffic], streams: dict[Stream, StreamCycles], shares: dict[Role, Array], port: Port
) -> tuple[Array, Array]:
    """The port's cycles at its peak rate, and those of its read slots, for a share of each stream or else all of it."""

    def total(parts: list[tuple[Stream, Array]]) -> Array:
        counted = [part * shares[one.role] if one.role in shares else part for one, part in parts]
        return reduce(np.add, counted or [np.zeros(1)])

    reads = [(stream, cycles) for stream, cycles in streams.items() if stream.role is not Role.OUT]
    size_bytes = total([(stream, one.size_bytes) for stream, one in traffic.items()])
    reading = total([(stream, cycles.moving) for stream, cycles in reads])
    slots = total([(stream, cycles.holding) for stream, cycles in reads])
    return np.maximum(size_bytes / port.peak_bytes_per_cycle, reading), slots


def paused_share(demands: Demands, stream: Stream, cycles: StreamCycles, work: Array, port: Port) -> Array:
    """The share of the time that `work` stands still because a pause outlasts what is buffered for one stream."""
    blocking, refills = demands.blocking, cycles.refills
    if stream.role is Role.PIECES:
        refills = np.where(blocking.fetches > 0, blocking.fetches / blocking.buffers, refills)
    elif stream.role in (Role.OUT, Role.LATE):
        # These hold up the output stage, and the array goes on until it has finished its next block.
        refills = blocking.blocks
    ridden_out = work / np.maximum(refills, 1) - cycles.trip
    exposed = np.minimum(np.maximum(1 - ridden_out / np.maximum(port.pause_cycles, 1), 0), 1)
    share: Array = exposed * port.paused_share * ((cycles.trip > 0) & (refills > 1))
    return share
