#!/usr/bin/env python3
"""Fills fuzz/corpus with inputs for the fuzzers to start from. Needs cc, clang, go, lld and zstd.

Usage: fuzz/seed.py PERFMON
"""

import random
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests/programs"


def run(*command: str | Path, data: bytes = b"") -> bytes:
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def events() -> Iterator[bytes]:
    """Every list of events that the tests and the manual use."""
    for file in [*ROOT.glob("tests/it/**/*.rs"), *ROOT.glob("docs/*.md")]:
        text = file.read_bytes()
        yield from re.findall(rb"-e '?([^ '\"\n]+)", text)
        yield from re.findall(rb"[\"`]([\w{.,]+/[\w=.,/+:{}-]*/[\w,.:}]*)[\"`]", text)
    yield from [b"mem:0x1000/8:rw:u", b"1.5e3k", b"16KiB", b"250ms", b"2.5%"]


def jit() -> Iterator[bytes]:
    yield b"1000 100 outer\n0x1080 0x10 inner name\n"
    for order in "<>":

        def record(kind: int, time: int, layout: str, *fields: int | bytes) -> bytes:
            body = struct.pack(order + layout, *fields)
            return struct.pack(order + "IIQ", kind, 16 + len(body), time) + body

        yield (
            struct.pack(order + "III28x", 0x4A695444, 1, 40)
            + record(2, 1, "QQQII6sQII2s", 0x1000, 2, 0x1040, 3, 0, b"ab.js", 0x1060, 4, 0, b"\xff")
            + record(0, 2, "16xQQQ4s", 0x1000, 0x80, 1, b"f")
            + record(0, 5, "16xQQQ4s", 0x1040, 0x80, 2, b"g")
            + record(1, 9, "24xQQQ", 0x5000, 0x80, 1)
        )


def device_tree() -> Iterator[bytes]:
    for parent_address in [[0xE0000000], [0xF, 0xFFE00000]]:

        def cells(*values: int) -> bytes:
            return struct.pack(f">{len(values)}I", *values)

        properties = {
            b"#address-cells": cells(len(parent_address)),
            b"soc/device_type": b"soc\0",
            b"soc/#address-cells": cells(1),
            b"soc/#size-cells": cells(1),
            b"soc/bus-frequency": cells(333_000_000),
            b"soc/ranges": cells(0, *parent_address, 1 << 20),
            b"soc/ecm/compatible": b"fsl,mpc8555-ecm\0fsl,ecm\0",
        }
        yield b"".join(name + b"=" + bytes([len(value)]) + value for name, value in properties.items())


def with_plain_names(recording: bytes) -> bytes:
    """Stores the names in an uncompressed zstd block, where a mutation changes just one of them."""
    start = max(recording.rfind(b"PERFMON%c\x28\xb5" % version) for version in [1, 2, 3])
    if start < 0:
        return recording
    names = run("zstd", "-d", data=recording[start + 8 :])
    section = recording[start : start + 8] + b"\x28\xb5\x2f\xfd\0\x58" + (len(names) << 3 | 1).to_bytes(3, "little") + names
    head = recording[:start]
    for layout in ["<Q", ">Q"]:
        # The names' length is the last one before them, in the footer or in the table of features.
        before, found, after = head.rpartition(struct.pack(layout, len(recording) - start))
        if found:
            return before + struct.pack(layout, len(section)) + after + section
    return recording


def recording() -> Iterator[bytes]:
    yield from (with_plain_names(file.read_bytes()) for file in ROOT.glob("tests/fixtures/**/*.data"))
    with tempfile.TemporaryDirectory() as folder:
        program, output = Path(folder, "family"), Path(folder, "data")
        run("cc", "-O2", "-g", "-static", "-pthread", "-o", program, PROGRAMS / "family.c")
        for options in ["-e cpu-clock:u", "-e {cpu-clock,page-faults}:uS", "--wall", "-e cpu-clock:u --call-graph fp"]:
            record = f"record -q -F 20 --no-compress {options} -o".split()
            run(sys.argv[1], *record, output, program)
            yield with_plain_names(output.read_bytes())


def unwind() -> Iterator[bytes]:
    """In the layout of src/fuzzing/unwind.rs."""
    # Each architecture's compiler, and the places of its stack pointer and program counter.
    targets = [("x86_64", 7, 8), ("i686", 7, 8), ("aarch64", 31, 32), ("powerpc", 1, 32)]
    variants = ["-O2 -g", "-O0 -fasynchronous-unwind-tables", "-O1 -gdwarf-4 -fno-unwind-tables -fno-asynchronous-unwind-tables"]
    variants.append("-O2 -fno-unwind-tables -fno-asynchronous-unwind-tables")
    source = b"""
        volatile long sink;
        static inline void inner(long n) { sink = n * sink; }
        __attribute__((noinline)) void leaf(long n) { while (n--) inner(n); }
        __attribute__((noinline)) void aligned(long n) { _Alignas(64) volatile char a[n]; a[0] = 0; leaf(n); sink = 1; }
        __attribute__((noinline)) void huge(long n) { volatile char a[99999]; a[0] = 0; aligned(n); sink = 2; }
        void _start(void) { for (;;) huge(sink); }
    """
    generator = random.Random(1)
    for choice, (target, stack_pointer, program_counter) in enumerate(targets):
        for variant in variants:
            link = "-nostdlib -static -fuse-ld=lld -Wl,-N,--eh-frame-hdr -x c - -o -"
            elf = run("clang", f"--target={target}-linux-gnu", *variant.split(), *link.split(), data=source)
            for _ in range(4):
                samples = b""
                for _ in range(4):
                    code = [generator.randrange(0x100, 0x500) for _ in range(98)]
                    words = [generator.choice([word, 0x8000 + word % 32 * 2]) for word in code]
                    words[stack_pointer], words[program_counter] = 0x8000, code[0]
                    samples += struct.pack("<98H", *words)
                yield bytes([choice]) + samples + elf


def go_table() -> Iterator[bytes]:
    run("go", "build", "-ldflags=-s -w", "-o", ROOT / "fuzz/corpus/go-program", PROGRAMS / "hot.go")
    generator = random.Random(1)
    for _ in range(16):
        words = [0x8000 if index % 98 == 7 else generator.randrange(0x1000, 0x8000) for index in range(4 * 98)]
        yield struct.pack("<392H", *words) + generator.randbytes(4000)


def symbols() -> Iterator[bytes]:
    yield from re.findall(rb'\("(\w\S+)",', (ROOT / "src/symbols/demangle/mod.rs").read_bytes())


def script_tables() -> Iterator[bytes]:
    yield from (file.read_bytes() for file in PROGRAMS.glob("ledger.*"))
    yield compile("x = 1\n\nfor y in x:\n  x += y", "", "exec").co_linetable


for make in [device_tree, events, go_table, jit, recording, script_tables, symbols, unwind]:
    corpus = ROOT / "fuzz/corpus" / make.__name__
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make()):
        (corpus / f"seed-{number}").write_bytes(seed)
