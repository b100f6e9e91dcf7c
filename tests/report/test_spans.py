"""Commands in time, for the trace and the timeline; and short labels for passes."""

from itertools import pairwise

import pytest
from report_cases import five_passes

import npuperf
from npuperf.estimation.spans import Track, bandwidth_steps
from npuperf.report.labels import short_labels
from npuperf.report.trace import trace_document


@pytest.fixture(params=["ethos-u55.ini", "ethos-u85.ini", "stm32n6.ini", "coral-edge-tpu.ini"])
def result(request):
    return npuperf.estimate(five_passes(), request.param)


def test_spans_lie_within_the_invoke_and_hold_all_the_traffic(result):
    spans = result.spans()
    assert min(span.start_time for span in spans) >= 0
    assert max(span.end_time for span in spans) == pytest.approx(result.inference_time)
    for area in result.config.areas:
        steps = bandwidth_steps(spans, area)
        moved = sum((end - start) * rate for (start, rate), (end, _) in pairwise(steps))
        assert moved == pytest.approx(result.summary[f"{area.column}_total_bytes"], rel=0.01)


def test_the_npu_waits_for_the_cpu_operator_before_it():
    spans = npuperf.estimate(five_passes(), "ethos-u55.ini").spans()
    (quantise,) = (span for span in spans if span.track is Track.CPU)
    assert min(span.start_time for span in spans if span.track is Track.NPU) > quantise.end_time > 0


def test_no_two_slices_of_a_track_overlap_in_the_trace(result):
    slices = [event for event in trace_document(result)["traceEvents"] if event["ph"] == "X"]
    assert {event["name"] for event in slices} >= {row["name"] for row in result.pass_rows if row["time"]}
    for one, after in pairwise(sorted(slices, key=lambda event: (event["tid"], event["ts"], event["dur"]))):
        assert one["tid"] != after["tid"] or round(1e3 * (one["ts"] + one["dur"])) <= round(1e3 * after["ts"])


def test_labels_keep_what_tells_names_apart():
    def fused(block):
        return ";".join(
            f"Net/block_{block}/project/{layer}" for layer in ("Relu6", "BatchNorm/FusedBatchNormV3", "Conv2D")
        )

    alike = [f"{'a' * 30}{digit}{'b' * 30}" for digit in "01"]
    labels = short_labels([*map(fused, range(17)), "stem", *alike], 24)
    assert all(f"block_{block}" in labels[fused(block)] and len(labels[fused(block)]) <= 24 for block in range(17))
    assert [labels[name] for name in ("stem", *alike)] == ["stem", *alike]
