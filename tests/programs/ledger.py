"""Spends its time in known shares, and prints them as it measured them.

Usage: ledger.py MODE SECONDS
"""

import asyncio
import os
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator

spent: dict[str, float] = {}


def spin(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for _ in range(20):
            pass


class Ledger:
    def post(self, seconds: float) -> None:
        spin(3 * seconds)  # post's call

    def audit(self, seconds: float) -> None:
        spin(seconds)


def timed(name: str, work: Callable[[float], None], seconds: float) -> None:
    began = time.thread_time()
    work(seconds)
    spent[name] = spent.get(name, 0) + time.thread_time() - began


def shares(seconds: float) -> None:
    while time.thread_time() < seconds:
        timed("Ledger.post", Ledger().post, 0.0021)
        timed("Ledger.audit", Ledger().audit, 0.0021)


def left_leaf() -> None:
    for _ in range(3000):
        pass


def right_leaf() -> None:
    for _ in range(3000):
        pass


def left() -> None:
    left_leaf()


def right() -> None:
    right_leaf()


def alternate(seconds: float) -> None:
    while time.thread_time() < seconds:
        left()
        right()


def größe(word: bytes) -> int:
    return len(zlib.compress(word * 3000))


def words() -> Iterator[bytes]:
    yield from sorted((os.urandom(40) for _ in range(4)), key=größe)


async def serve() -> None:
    await asyncio.sleep(0)
    list(words())


def native(seconds: float) -> None:
    while time.thread_time() < seconds:
        asyncio.run(serve())


def workers(seconds: float) -> None:
    if os.fork() == 0:
        alternate(seconds / 2)
        os._exit(0)
    thread = threading.Thread(target=shares, args=[seconds / 2])
    thread.start()
    thread.join()
    os.wait()


def replaced(seconds: float) -> None:
    """Each function is freed before the next is made, which then gets its address."""
    for number in range(10, 30):
        scope = {"spin": spin}
        exec(f"def made_{number}(): spin({seconds / 20})\nmade_{number}()", scope)
        scope.clear()


def nap(seconds: float) -> None:
    time.sleep(seconds)


globals()[sys.argv[1]](float(sys.argv[2]))
for name, seconds in spent.items():
    print(name, 100 * seconds / sum(spent.values()))
