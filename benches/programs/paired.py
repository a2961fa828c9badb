"""Measures what a recorder costs this process, by switching it on and off between rounds of work.

Usage: python3 paired.py CONTROL_FIFO ACK_FIFO REQUEST PAIRS. One round of each pair follows REQUEST,
and the other follows `disable`. The two are a tenth of a second apart, so the machine's drift cancels.
"""
import gc
import runpy
import statistics
import sys
import time

control_path, ack_path, request, pairs = sys.argv[1:]
sys.argv = ["mixed.py", "1"]

with open(control_path, "wb", buffering=0) as control, open(ack_path, "rb", buffering=0) as ack:

    def seconds_after(command: str) -> float:
        control.write(f"{command}\n".encode())
        ack.read(16)
        gc.collect()
        started = time.perf_counter()
        runpy.run_path("mixed.py")
        return time.perf_counter() - started

    ratios = []
    for pair in range(int(pairs)):
        if pair % 2:
            alone, recorded = seconds_after("disable"), seconds_after(request)
        else:
            recorded, alone = seconds_after(request), seconds_after("disable")
        ratios.append(recorded / alone)
print("ratio", statistics.median(ratios), file=sys.stderr)
