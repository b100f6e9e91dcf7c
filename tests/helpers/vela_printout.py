"""What Vela says that it compiled, parsed from its verbose output, beside the same facts from the decoder."""

import re
import subprocess

import npuperf
from npuperf.backends.blocks.commands import Dma, Kernel, Queue, Region, Wait
from npuperf.backends.blocks.compiled.layers import layers_of
from npuperf.backends.blocks.datapath.work import Engine
from npuperf.backends.blocks.decoding.addresses import ARENA, CACHE, CONSTANTS
from npuperf.backends.blocks.decoding.files import streams_of
from npuperf.graph.compiled import npu_runs, operands_of

_VERBOSE = ("--verbose-high-level-command-stream", "--verbose-register-command-stream")
_WINDOWED = ("CONV", "DEPTHWISE", "POOL")


def compile_verbosely(model, folder, *flags):
    done = subprocess.run(
        ["vela", model, *flags, *_VERBOSE, "--output-dir", folder], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-1000:]
    return folder / f"{model.stem}_vela.tflite", done.stdout


def _numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def _extent(box):
    """Height, width and channels of `[start - end]`."""
    start, end = map(_numbers, box.split("-"))
    return tuple([1, 1, 1, *(high - low for low, high in zip(start, end, strict=True))][-3:])


def printed_layers(printout):
    """How many operations each stream has."""
    sections = re.findall(r"^High level NPU operations:\n(.*?)^High level command stream", printout, re.S | re.M)
    return [len(re.findall(r"^\d+ ", section, re.M)) for section in sections]


def printed_stripes(printout):
    """The output and the first input of each stripe or depth slice."""
    found = re.findall(r"^\d+ \w+ OFM area \[(.*?)\], IFM \[(.*?)\]", printout, re.M)
    return [(_extent(ofm), _extent(ifm)) for ofm, ifm in found]


def printed_commands(printout):
    """Vela prints each register's fields by name, so this needs no codes and no bit positions."""
    registers, commands = {}, []
    for name, rest in re.findall(r"^0x\w+:.* - NPU_(\w+)(.*)$", printout, re.M):
        fields = dict(re.findall(r"(\w+) = (\w+)", rest))
        if name.startswith("SET_"):
            registers[name.removeprefix("SET_")] = fields
        elif name in ("OP_DMA_WAIT", "OP_KERNEL_WAIT"):
            commands.append((name, int(*fields.values())))
        elif name == "OP_DMA_START":
            commands.append((name, *(_value(registers, f"DMA0_{part}") for part in ("SRC", "DST", "LEN"))))
        elif name == "OP_STOP":
            registers = {}
        else:
            commands.append(_printed_kernel(name.removeprefix("OP_"), registers))
    return commands


def _value(registers, name):
    return int(next(iter(registers.get(name, {"": "0"}).values())), 0)


def _printed_kernel(name, registers):
    def sizes(prefix):
        return tuple(_value(registers, f"{prefix}_{axis}_M1") + 1 for axis in ("HEIGHT", "WIDTH", "DEPTH"))

    precision = registers["OFM_PRECISION"]
    is_stored = not precision.get("activation_storage", "").endswith(("CHAINED", "NONE"))
    # Addresses have 40 bits, and a stride with the highest of them set goes backwards.
    row, position = ((_value(registers, f"OFM_STRIDE_{axis}") + 2**39) % 2**40 - 2**39 for axis in "YX")
    height, width, _ = sizes("OFM")
    facts = {
        "name": name,
        "ofm": sizes("OFM"),
        "block": sizes("OFM_BLK"),
        "bits": _numbers(precision["activation_precision"])[0],
        "dependency": _value(registers, "BLOCKDEP"),
        "order": precision.get("activation_transpose", "HWC")[-3:],
        "stored": is_stored
        and (
            _value(registers, "OFM_REGION"),
            _value(registers, "OFM_BASE0") + min(row, 0) * (height - 1) + min(position, 0) * (width - 1),
            abs(row),
            precision["activation_format"].endswith("NHCWB16"),
        ),
    }
    if micro_block := registers.get("ACC_FORMAT", {}).get("microblock"):
        facts["micro_block"] = tuple(_numbers(micro_block))
    if name in _WINDOWED:
        stride = registers["KERNEL_STRIDE"]
        facts["reach"] = sizes("KERNEL")[:2]
        facts["stride"] = tuple(1 + int(stride[f"stride_{a}_lsb"]) + 2 * int(stride[f"stride_{a}_msb"]) for a in "yx")
        facts["dilation"] = tuple(1 + stride[f"dilation_{axis}"].endswith("X2") for axis in "yx")
        facts["kernel_first"] = name == "CONV" and stride["weight_order"].endswith("KERNEL_FIRST")
        facts["padding"] = _value(registers, "IFM_PAD_TOP"), _value(registers, "IFM_PAD_LEFT")
        facts["upscaled"] = not registers["IFM_UPSCALE"]["mode"].endswith("NONE")
    facts["weights"] = sum(_value(registers, f"WEIGHT{stream}_LENGTH") for stream in ("", "1", "2", "3"))
    facts["scales"] = sum(_value(registers, f"SCALE{stream}_LENGTH") for stream in ("", "1"))
    facts["fast"] = registers.get("WEIGHT_FORMAT", {}).get("weight_format", "").endswith("FWD")
    return facts


def _decoded(command, accesses, printed, is_u85):
    if isinstance(command, Wait):
        return ("OP_DMA_WAIT" if command.queue is Queue.DMA else "OP_KERNEL_WAIT", command.outstanding)
    if isinstance(command, Dma):
        # A DMA of several rows moves a multiple of its length register.
        length = printed[-1] if command.size_bytes % printed[-1] == 0 else command.size_bytes
        return ("OP_DMA_START", accesses[0].start, accesses[1].start, length)
    work, ofm = command.work, command.ofm
    name = {Engine.CONVOLUTION: "CONV", Engine.REDUCE: "POOL"}.get(work.engine, work.engine.name)
    name = "RESIZE" if command.operation.startswith("RESIZE") else name
    written = next((access for access in accesses if access.is_write), None)
    facts = {
        "name": name,
        "ofm": work.ofm,
        "block": command.block,
        "bits": ofm.bits,
        "dependency": command.block_dependency,
        "order": command.ofm_order,
        "stored": bool(written) and (written.region_number, written.start, ofm.row_stride_bytes, ofm.bricked),
    }
    if is_u85:
        facts["micro_block"] = command.micro_block[:2]
    if name in _WINDOWED:
        for fact in ("reach", "stride", "dilation"):
            facts[fact] = getattr(work.rows, fact), getattr(work.columns, fact)
        facts |= {
            "kernel_first": command.is_kernel_first,
            "padding": command.padding,
            "upscaled": work.rows.upscale > 1,
        }
    if weights := command.weights:
        return facts | {"weights": weights.size_bytes, "scales": weights.scale_bytes, "fast": weights.is_fast_format}
    # The weight registers keep what an earlier kernel left in them.
    return facts | {fact: printed[fact] for fact in ("weights", "scales", "fast")}


def command_disagreements(compiled, printout):
    """Each as what it is about, what Vela printed and what was decoded."""
    streams = streams_of(compiled)
    issued = [(issue.command, accesses) for s in streams for issue, accesses in zip(s.issues, s.accesses, strict=True)]
    for index, (printed, (command, accesses)) in enumerate(zip(printed_commands(printout), issued, strict=True)):
        if printed != (decoded := _decoded(command, accesses, printed, streams[0].target.family == "u85")):
            yield f"command {index}", printed, decoded


def layer_disagreements(compiled, printout):
    """For networks whose operators each take one kernel a stripe: Vela prints a transpose of many as one."""
    streams = streams_of(compiled)
    kernels = [issue.command for stream in streams for issue in stream.issues if isinstance(issue.command, Kernel)]
    follows_chain = [False, *(kernel.ofm.region is Region.CHAIN for kernel in kernels)]
    heads = [kernel for kernel, is_chained in zip(kernels, follows_chain, strict=False) if not is_chained]
    for index, ((ofm, ifm), kernel) in enumerate(zip(printed_stripes(printout), heads, strict=True)):
        work = kernel.work
        # Vela's box may take in a last row or column that the stride steps over.
        slack = (work.rows.stride - 1, work.columns.stride - 1, 0)
        is_read = all(0 <= box - read <= most for box, read, most in zip(ifm, work.ifm, slack, strict=True))
        if work.ofm != ofm or not (is_read or work.engine is Engine.ELEMENTWISE):
            yield f"stripe {index} ({kernel.operation})", (ofm, ifm), (work.ofm, work.ifm)

    if (printed := printed_layers(printout)) != (decoded := [len(layers_of(stream)) for stream in streams]):
        yield "layers", printed, decoded


def accesses_outside_their_tensors(compiled):
    """Vela sizes each region to what it uses, so a reach past the end is a register that was misread."""
    for run, stream in zip(npu_runs(npuperf.load_model(compiled)), streams_of(compiled), strict=True):
        _, constants, arena, cache = operands_of(run)
        size_bytes = {CONSTANTS: constants.size_bytes, ARENA: arena.size_bytes, CACHE: cache.size_bytes}
        for issue, accesses in zip(stream.issues, stream.accesses, strict=True):
            for access in accesses:
                if access.end > size_bytes.get(access.region_number, access.end):
                    yield issue.command, access, size_bytes[access.region_number]
