"""Asks TFLite Micro, from the `tflite-micro` package, how much arena a model takes, and whether it runs."""

import contextlib
import faulthandler
import multiprocessing
import os
import re
import tempfile
from typing import NamedTuple

import flatbuffers
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

_NEXT, _RAN = "<next>", "<ran>"


class Arena(NamedTuple):
    total: int
    head: int
    tail: int


def is_enough(model, arena_bytes):
    return arena_of(model, arena_bytes) is not None


def arena_of(model, room_bytes=2**30):
    """For the bytes of a .tflite file. None if the interpreter refuses it."""
    with tempfile.TemporaryFile() as log:
        # It prints from C++, and aborts on some models.
        child = multiprocessing.get_context("fork").Process(target=_allocate, args=(model, room_bytes, log.fileno()))
        child.start()
        child.join()
        log.seek(0)
        found = re.findall(rb"Arena allocation (?:total|head|tail) (\d+) bytes", log.read())
    return Arena(*map(int, found)) if found else None


def _allocate(model, room_bytes, log):
    os.dup2(log, 1)
    os.dup2(log, 2)
    runtime.Interpreter.from_bytes(_with_stand_ins(model), arena_size=room_bytes).print_allocations()


def _with_stand_ins(model):
    """The package has no kernel for the NPU. PACK takes any operands, and keeps next to nothing of its own."""
    if b"ethos-u" not in model:
        return model
    unpacked = runtime.convert_bytearray_to_object(model)
    for code in unpacked.operatorCodes:
        if code.customCode == b"ethos-u":
            code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.PACK
            code.customCode = None
    for operator in (operator for subgraph in unpacked.subgraphs for operator in subgraph.operators or ()):
        if unpacked.operatorCodes[operator.opcodeIndex].builtinCode == schema.BuiltinOperator.PACK:
            operator.customOptions = None
    builder = flatbuffers.Builder()
    builder.Finish(unpacked.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def refusals(cases):
    """For each file with the values of its inputs: what the interpreter printed as it failed, or None if it ran."""
    outcomes = []
    while len(outcomes) < len(cases):
        with tempfile.TemporaryFile() as log:
            rest = cases[len(outcomes) :]
            child = multiprocessing.get_context("fork").Process(target=_invoke_each, args=(rest, log.fileno()))
            child.start()
            child.join()
            log.seek(0)
            # The last is the one that it aborted on, if it did.
            printed = log.read().decode(errors="replace").split(_NEXT)[1:]
        outcomes += (None if text.endswith(_RAN) else text for text in printed)
    return outcomes


def _invoke_each(cases, log):
    faulthandler.disable()
    os.dup2(log, 1)
    os.dup2(log, 2)
    for model, inputs in cases:
        os.write(log, _NEXT.encode())
        with contextlib.suppress(RuntimeError):
            interpreter = runtime.Interpreter.from_bytes(model, arena_size=2**17)
            for index, values in enumerate(inputs):
                interpreter.set_input(values, index)
            interpreter.invoke()
            os.write(log, _RAN.encode())
