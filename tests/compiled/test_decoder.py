import pytest
from assembler import ARENA, CHAINED, CONSTANTS, LOCAL, NPUS, Assembler, Map, small_network
from fuzzing import accepted_by

from npuperf import ModelError
from npuperf.backends.blocks.commands import Dma, Kernel, Queue, Region, Wait
from npuperf.backends.blocks.datapath.work import Engine, OutputStep, Window
from npuperf.backends.blocks.decoding import Access, AccessKind, decode

WEIGHTS = (CONSTANTS, 0, 480)
A, B, C = (Map(1024 * index, (4, 4, 16)) for index in range(3))


def commands(code):
    return [issue.command for issue in decode(code.payload()).issues]


def passes(code):
    return [issue.pass_index for issue in decode(code.payload()).issues]


@pytest.mark.parametrize("header", ["COP1", "COP2"])
@pytest.mark.parametrize("npu", NPUS)
def test_a_payload_names_its_npu(npu, header):
    stream = decode(Assembler(npu).conv(A, B, WEIGHTS).payload(header))
    assert stream.target.name == f"ethos-{npu}"
    # Each output of a micro-block takes 8 MACs a cycle.
    assert 8 * stream.issues[0].command.micro_block.elements == int(npu.split("-")[1])


def test_a_convolution_in_full():
    ifm, ofm = Map(260, (9, 9, 3)), Map(4096, (3, 3, 20), bricked=True, bits=16)
    code = Assembler().short(0x12F, 2).conv(ifm, ofm, WEIGHTS, kernel=5, stride=3, pad=1, block=(2, 4, 16))
    stream = decode(code.payload())
    (kernel,) = (issue.command for issue in stream.issues)
    # Three outputs reach over 2 x 3 + 5 = 11 inputs, of which one at each end is padding.
    assert (kernel.work.ifm, kernel.work.ofm, kernel.padding) == ((9, 9, 3), (3, 3, 20), (1, 1))
    assert kernel.work.rows == kernel.work.columns == Window(size=5, stride=3)
    assert (kernel.block, kernel.block_dependency, kernel.work.ofm_bits) == ((2, 4, 16), 2, 16)
    assert kernel.ifms[0][:7] == (Region.ARENA, (9, 9, 3), 8, False, 3, 27, 260 - 256)
    assert (kernel.ofm.bricked, kernel.ofm.row_stride_bytes) == (True, 3 * 32 * 2)
    assert kernel.weights[:4] == (Region.CONSTANTS, 480, Region.CONSTANTS, 200)
    assert stream.accesses[0][:2] == (
        Access(AccessKind.IFM, 1, 260, 260 + 243),
        Access(AccessKind.OFM, 1, 4096, 4096 + 3 * 192),
    )
    assert stream.issues[0].command_bytes == 4 * len(code.words)


def test_registers_keep_their_values():
    first, second = commands(Assembler().conv(A, B, WEIGHTS).short(0x113, 7).short(2))
    assert second.work.ofm == (4, 4, 8)
    assert (second.ifms, second.weights) == (first.ifms, first.weights)


def test_both_cores_of_a_u65_have_streams():
    code = Assembler("u65-512").short(0x123, 1).long(0x90, 1024).long(0x91, 464).long(0x92, 2048).long(0x93, 80)
    (kernel,) = commands(code.conv(A, B, WEIGHTS))
    assert (kernel.weights.size_bytes, kernel.weights.scale_bytes) == (480 + 464, 160 + 80)


def test_the_u85_has_four_weight_streams_and_chooses_its_micro_block():
    code = Assembler("u85-1024").long(0x91, 16).long(0x93, 32).long(0x95, 64).short(0x124, 4 << 8).short(0x12E, 0x11)
    (kernel,) = commands(code.conv(A, B, WEIGHTS))
    assert (kernel.weights.size_bytes, kernel.weights.scale_bytes) == (480 + 16 + 32 + 64, 160)
    assert (kernel.micro_block, kernel.weights.is_fast_format, kernel.work.sparse) == ((2, 4, 16), True, True)


@pytest.mark.parametrize("npu", ["u55-128", "u85-256"])
def test_broadcast_and_scalar_operands(npu):
    code = Assembler(npu).elementwise("MUL", C, A, Map(0, (1, 1, 16), CONSTANTS)).elementwise("SUB", B, C, 3)
    product, difference = commands(code)
    assert [ifm[:2] for ifm in product.ifms] == [(Region.ARENA, (4, 4, 16)), (Region.CONSTANTS, (1, 1, 16))]
    assert (len(difference.ifms), difference.work.output_steps) == (1, ((OutputStep.ADD,),))


def test_a_chain_is_one_pass_and_touches_no_memory_between_its_kernels():
    between = B._replace(region=CHAINED)
    code = Assembler("u85-256").conv(A, between, WEIGHTS).elementwise("ADD", C, between, A)
    convolution, addition = commands(code)
    assert convolution.ofm.region is addition.ifms[0].region is Region.CHAIN
    assert passes(code) == [0, 0]


def test_a_transposed_output_is_stored_in_another_order():
    code = Assembler("u85-256").conv(A, Map(1024, (4, 2, 16)), WEIGHTS).short(0x114, 6 << 11).short(2)
    kernel = commands(code)[1]
    assert (kernel.ofm_order, kernel.work.ofm, kernel.ofm.volume) == ("CHW", (4, 2, 16), (16, 4, 2))


def test_upscaling_halves_the_input():
    (kernel,) = commands(Assembler().short(0x107, 2).conv(Map(0, (8, 8, 16)), Map(1024, (8, 8, 16)), WEIGHTS))
    assert (kernel.work.ifm, kernel.work.rows.upscale, kernel.upscales_with_zeros) == ((4, 4, 16), 2, True)


def test_dma_and_waits():
    code = Assembler("u85-256").dma((CONSTANTS, 0), (LOCAL, 0), 256).wait_for_dma(1).wait_for_kernels(0)
    # Five rows of 64 bytes.
    code.short(0x132, 5).dma((ARENA | 1 << 9, 0), (ARENA, 512), 64)
    assert [command[:3] for command in commands(code)] == [
        (Region.CONSTANTS, Region.LOCAL, 256),
        Wait(Queue.DMA, 1),
        Wait(Queue.KERNELS, 0),
        (Region.ARENA, Region.ARENA, 320),
    ]


def test_separate_regions_for_inputs_and_outputs_lie_with_the_arena():
    (kernel,) = commands(Assembler().conv(A._replace(region=3), B._replace(region=4), WEIGHTS))
    assert kernel.ifms[0].region is kernel.ofm.region is Region.ARENA


def test_stripes_slices_and_their_dma_belong_to_their_layer():
    kinds = [type(command) for command in commands(small_network())]
    assert kinds == [Kernel] * 8 + [Dma, Dma, Wait, Kernel, Wait, Kernel]
    assert passes(small_network()) == [0, 1] * 4 + [2] * 6


def test_a_stripe_that_wraps_round_its_buffer_reads_both_ends():
    stream = decode(small_network().payload())
    assert stream.issues[3].command.work.engine is Engine.DEPTHWISE
    # Rows 1 to 4 of a buffer of four rows of 128 bytes, at 256.
    assert [access[2:] for access in stream.accesses[3] if access.kind is AccessKind.IFM] == [(384, 768), (256, 384)]


def test_like_layers_stay_apart():
    in_a_row = Assembler().conv(A, B, WEIGHTS).conv(B, C, WEIGHTS).conv(C, A, WEIGHTS)
    side_by_side = Assembler().elementwise("SUB", B, A, 1).elementwise("SUB", Map(1280, (4, 4, 16)), A, 2)
    assert (passes(in_a_row), passes(side_by_side)) == ([0, 1, 2], [0, 1])


def upside_down(address):
    """An ABS that writes rows of 64 bytes from this address downwards."""
    code = Assembler().elementwise("ABS", Map(address, (4, 4, 16)), A)
    return code.long(0x15, 2**40 - 64).short(6, 6)


def test_a_negative_stride_writes_the_same_bytes_backwards():
    forwards = decode(Assembler().elementwise("ABS", B, A).payload())
    backwards = decode(upside_down(B.address + 3 * 64).payload())
    assert backwards.accesses[-1] == forwards.accesses[-1]
    assert backwards.issues[-1].command.ofm == forwards.issues[-1].command.ofm


def indexed(end):
    """512 indices at 16,384 pick among 32 rows of 24 bytes: at the source if `end` is 0, else at the destination."""
    code, regions = Assembler("u85-256"), [(ARENA if end else CONSTANTS) | 1 << 9, ARENA]
    regions[end] |= 1 << 11
    code.short(0x132, 512).long(0x33, 24).long(0x35, 24).short(0x134, ARENA).long(0x37, 16384).long(0x38, 31)
    return code.dma((regions[0], 0), (regions[1], 2048), 24)


@pytest.mark.parametrize(("end", "spans"), [(0, [32 * 24, 512 * 24]), (1, [512 * 24, 32 * 24])])
def test_a_dma_in_index_mode_stays_inside_its_table(end, spans):
    stream = decode(indexed(end).payload())
    assert [access.end - access.start for access in stream.accesses[0]] == [*spans, 512 * 4]
    assert stream.accesses[0][2] == Access(AccessKind.INDICES, ARENA, 16384, 16384 + 512 * 4)
    assert stream.issues[0].command.size_bytes == 512 * 24


def test_a_gather_from_constants_is_a_pass_and_no_staging_for_the_next():
    assert passes(indexed(0).wait_for_dma().elementwise("ABS", A, C)) == [0, 1, 1]


GOOD = Assembler().conv(A, B, WEIGHTS).payload()
BAD = {
    "neither COP1 nor COP2": b"COP9" + GOOD[4:],
    "shorter than its header says": GOOD[:-8],
    "does not end with a stop": GOOD[:-4] + b"\x02\0\0\0",
    "unknown Ethos-U": GOOD[:11] + b"\x70" + GOOD[12:],
    "0x0099 at byte 4": Assembler().short(0x100).short(0x99).payload(),
    "0x0007 at byte 0, that an ethos-u55-128 is not known to have": Assembler().short(7).payload(),
    "elementwise mode 30": Assembler().short(6, 30).payload(),
    "negative stride leads out": upside_down(128).payload(),
    "region 6": Assembler().conv(A._replace(region=6), B, WEIGHTS).payload(),
    "overwrites the constants": Assembler().conv(A, B._replace(region=CONSTANTS), WEIGHTS).payload(),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_stream_is_a_clear_error(message):
    with pytest.raises(ModelError, match=message):
        decode(BAD[message])


def test_damaged_streams_give_a_result_or_a_clear_error():
    assert 0 < accepted_by("stream_fuzzer", 200) < 200


def test_a_file_may_hold_200_000_commands_in_all():
    assert len(decode(GOOD, commands_before=199_999).issues) == 1
    with pytest.raises(ModelError, match="more than 200,000 commands"):
        decode(GOOD, commands_before=200_000)
