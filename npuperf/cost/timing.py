"""How long passes take on memories of given speeds. docs/model.md works through one pass.

Every result rises with each latency and falls with each bandwidth, which is what makes designs comparable.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from npuperf.cost.arrays import Array
from npuperf.hardware import Area, Points


class Traffic(NamedTuple):
    """What a pass asks of one memory. A field is a number, or a column of them with a row for each pass."""

    ifm_bytes: Any = 0
    weight_bytes: Any = 0
    scale_bytes: Any = 0
    # Commands and look-up tables.
    command_bytes: Any = 0
    read_bursts: Any = 0
    ofm_bytes: Any = 0
    write_bursts: Any = 0
    # Input blocks fetched, each of which waits for a round trip.
    ifm_fetches: Any = 0
    # Round trips that nothing else overlaps.
    read_waits: Any = 0
    write_waits: Any = 0


class Load(NamedTuple):
    """What a pass asks of the NPU itself, in the same way."""

    mac_cycles: Any = 0
    output_cycles: Any = 0
    decode_cycles: Any = 0
    issues: Any = 0
    blocks: Any = 0
    # Shares of the pass's blocks for which the pipeline is filling, and draining.
    fill_share: Any = 0
    drain_share: Any = 0
    # 1 if the NPU is started for this pass.
    starts: Any = 0
    # Weights that DMA copies from the external memory to SRAM.
    staged_bytes: Any = 0
    first_slice_share: Any = 0
    is_prefetched: Any = 0


class Demand(NamedTuple):
    load: Load
    sram: Traffic
    external: Traffic


def stack(demands: Sequence[Demand]) -> Demand:
    """Many passes as one Demand of columns."""

    def columns(rows: Sequence[tuple[float, ...]], width: int) -> Array:
        return np.array(rows, np.float64).reshape(-1, width).T.copy()[:, :, None]

    load = Load(*columns([demand.load for demand in demands], len(Load._fields)))
    sram, external = (Traffic(*columns([demand[at] for demand in demands], len(Traffic._fields))) for at in (1, 2))
    return Demand(load, sram, external)


@dataclass(frozen=True)
class Port:
    """A memory as the NPU meets it, at each design point."""

    peak_bytes_per_cycle: Array
    read_trip_cycles: Array
    write_trip_cycles: Array
    reads_in_flight: Array
    writes_in_flight: Array
    burst_bytes: int


def peak_bytes_per_cycle(points: Points, area: Area) -> Array:
    return points[f"{area}_port_width"] * points[f"{area}_ports_used"] * points[f"{area}_clock_scale"]


def port(points: Points, area: Area, burst_bytes: int) -> Port:
    # Addresses are striped over the ports, and a stream does not spread evenly over them.
    ports = 1 + points["port_balance"] * (points[f"{area}_ports_used"] - 1)
    return Port(
        peak_bytes_per_cycle=peak_bytes_per_cycle(points, area),
        read_trip_cycles=points[f"{area}_read_latency"] + points["turnaround_cycles"],
        write_trip_cycles=points[f"{area}_write_latency"] + points["turnaround_cycles"],
        reads_in_flight=points[f"{area}_max_reads"] * ports,
        writes_in_flight=np.maximum(points[f"{area}_max_writes"], 1) * ports,
        burst_bytes=burst_bytes,
    )


class PortCycles(NamedTuple):
    # Moving the bytes at the peak rate.
    bandwidth: Array
    # The port is occupied for this long, counting its limit on transfers in flight.
    busy: Array
    # The slowest stream needs this long.
    total: Array
    ifm: Array
    ofm: Array


def _in_flight_bytes(points: Points, stream: str) -> Array:
    return points[f"{stream}_stream_bytes"] * points["stream_occupancy"]


def _port_cycles(traffic: Traffic, staged_in: Any, port: Port, points: Points) -> PortCycles:
    cores = points.config.npu.array.cores
    read_bytes = traffic.ifm_bytes + traffic.weight_bytes + traffic.scale_bytes + traffic.command_bytes
    bandwidth = (read_bytes + traffic.ofm_bytes + staged_in) / port.peak_bytes_per_cycle
    # A burst holds its slot for a round trip, however short it is.
    reading = traffic.read_bursts * (port.read_trip_cycles / port.reads_in_flight)
    writing = traffic.write_bursts * (port.write_trip_cycles / port.writes_in_flight)
    busy = np.maximum(bandwidth, np.maximum(reading, writing))
    # A stream asks for no more than its buffer holds, so it moves one bufferful a round trip.
    # Of two input blocks in local RAM one is in use, so only one is on its way at a time.
    ifm_trips = np.maximum(traffic.ifm_bytes / _in_flight_bytes(points, "ifm"), traffic.ifm_fetches)
    other_trips = (
        traffic.weight_bytes / (_in_flight_bytes(points, "weight") * cores),
        traffic.scale_bytes / (_in_flight_bytes(points, "scale") * cores),
        traffic.command_bytes / _in_flight_bytes(points, "command"),
    )
    trips = reduce(np.maximum, other_trips, ifm_trips)
    return PortCycles(
        bandwidth=bandwidth,
        busy=busy,
        total=np.maximum(busy, trips * port.read_trip_cycles),
        ifm=np.maximum(traffic.ifm_bytes / port.peak_bytes_per_cycle, ifm_trips * port.read_trip_cycles),
        ofm=np.maximum(traffic.ofm_bytes / port.peak_bytes_per_cycle, writing),
    )


@dataclass(frozen=True)
class PassCycles:
    """Passes x points. `alone` leaves out any wait for staged weights, which depends on the pass before."""

    alone: Array
    compute: Array
    sram: PortCycles
    external: PortCycles
    overhead: Array
    # DMA's own time for the staged weights.
    staging: Array


def pass_cycles(demand: Demand, sram_port: Port, external_port: Port, points: Points) -> PassCycles:
    load, loss = demand.load, points["overlap_loss"]
    sram = _port_cycles(demand.sram, load.staged_bytes, sram_port, points)
    external = _port_cycles(demand.external, 0, external_port, points)
    compute = np.maximum(load.mac_cycles, np.maximum(load.decode_cycles, load.output_cycles))
    compute = compute + load.blocks * points["block_cycles"]

    # The first block is fetched before anything is computed, and the last is written after everything is.
    filling = load.fill_share * np.minimum(np.maximum(sram.ifm, external.ifm), compute)
    writing = np.minimum(np.maximum(sram.ofm, external.ofm), compute)
    draining = load.drain_share * (np.minimum(load.mac_cycles, load.output_cycles) + writing)
    # The external memory's streams keep running through the NPU's own delays, but not through waits for that memory.
    delays = load.issues * points["issue_cycles"] + _waits(demand.sram, sram_port)
    waits = filling + draining + _waits(demand.external, external_port) + load.starts * points["start_stop_cycles"]
    alone = _overlapped(_overlapped(compute, sram.total, loss) + delays, external.total, loss) + waits

    in_flight_bytes = np.minimum(
        external_port.reads_in_flight * external_port.burst_bytes, _in_flight_bytes(points, "dma")
    )
    rate = np.minimum(external_port.peak_bytes_per_cycle, in_flight_bytes / external_port.read_trip_cycles)
    staging = load.staged_bytes / np.minimum(rate, sram_port.peak_bytes_per_cycle)
    staging += (load.staged_bytes > 0) * external_port.read_trip_cycles
    return PassCycles(np.ceil(alone), compute, sram, external, delays + waits, staging)


def _waits(traffic: Traffic, port: Port) -> Array:
    cycles: Array = traffic.read_waits * port.read_trip_cycles + traffic.write_waits * port.write_trip_cycles
    return cycles


def _overlapped(one: Array, other: Array, loss: Array) -> Array:
    """Two units at work together. Buffers between them are shallow, so the nearer their times, the more they wait."""
    longer, shorter = np.maximum(one, other), np.minimum(one, other)
    return longer + loss * shorter * (shorter / np.maximum(longer, 1))
