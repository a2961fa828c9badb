"""Keeps both cores busy while short processes of a thousand binaries come and go, and watches its
parent, which is perfmon. Usage: churn.py to build them, then churn.py SECONDS PROCESSES

It prints perfmon's CPU seconds, and then its resident bytes and descriptors after each third of the time.
"""

import os
import subprocess
import sys
import time

BINARIES = 1000
SOURCE = "int main(void) { for (volatile int i = 0; i < 3000000; i++); }"
BUILD_ID = b"perfmon-churn-00000"


def build() -> None:
    flag = f"-Wl,--build-id=0x{BUILD_ID.hex()}"
    subprocess.run(["cc", "-g", "-O1", flag, "-xc", "-", "-o", "churn"], input=SOURCE.encode(), check=True)
    with open("churn", "rb") as file:
        original = file.read()
    for number in range(BINARIES):
        with open(f"churn-{number}", "wb") as file:
            file.write(original.replace(BUILD_ID, BUILD_ID[:-5] + b"%05d" % number))
        os.chmod(f"churn-{number}", 0o755)


def parent(name: str) -> list[str]:
    with open(f"/proc/{os.getppid()}/{name}") as file:
        return file.read().split()


def run(seconds: float, processes: int) -> None:
    busy = [subprocess.Popen(["sh", "-c", "while :; do :; done"]), subprocess.Popen(["sha256sum", "/dev/zero"])]
    start, figures = time.monotonic(), []
    try:
        for number in range(1, processes + 1):
            subprocess.run([f"./churn-{number % BINARIES}"], check=True)
            time.sleep(max(0.0, start + seconds * number / processes - time.monotonic()))
            if number % (processes // 3) == 0:
                figures.append(int(parent("statm")[1]) * os.sysconf("SC_PAGESIZE"))
                figures.append(len(os.listdir(f"/proc/{os.getppid()}/fd")))
    finally:
        for process in busy:
            process.kill()
            process.wait()
    cpu = sum(map(int, parent("stat")[13:15])) / os.sysconf("SC_CLK_TCK")
    print(cpu, *figures)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        build()
    else:
        run(float(sys.argv[1]), int(sys.argv[2]))
