"""Runs scripts on Dr.Jit for a diverge worker, which is at the other end of standard input.

This process only imports Dr.Jit and forks a child for each script. A crash then costs no import, and no script is
blamed for the memory that an earlier one corrupted.

A message is a tag, a little-endian 32-bit length and that many bytes:
  G  the version and libraries, once     E  why Dr.Jit cannot be used, in place of G
  S  a script, from the worker           R  its readings
  D  the child has ended, with its wait status
"""

import contextlib
import gc
import importlib
import itertools
import os
import re
import socket
import struct
import sys
import traceback
from collections.abc import Iterable, Sized
from pathlib import Path
from types import ModuleType
from typing import NoReturn

HEADER = struct.Struct("<cI")
SCRIPTS_PER_CACHE = 1000
# Every core has a worker of its own, but two threads keep the paths that only a pool takes.
THREADS = 2
HUNG_UP = 86
OLDEST_LLVM = 16


def send(channel: socket.socket, tag: bytes, text: str = "") -> None:
    body = text.encode(errors="replace")
    channel.sendall(HEADER.pack(tag, len(body)) + body)


def receive(channel: socket.socket, length: int) -> bytes:
    data = b""
    while len(data) < length:
        data += channel.recv(length - len(data)) or os._exit(HUNG_UP)
    return data


def newest_llvm() -> Path | None:
    """Dr.Jit's own search takes the system's default, which may be too old for it."""
    found = []
    for pattern in (
        "lib/*-linux-gnu/libLLVM*.so*",
        "lib64/libLLVM*.so*",
        "lib/libLLVM*.so*",
    ):
        for library in Path("/usr").glob(pattern):
            version = re.search(r"\d+", library.name)
            if version and int(version[0]) >= OLDEST_LLVM:
                found.append((int(version[0]), library))
    return max(found)[1] if found else None


def import_drjit(cache: Path) -> ModuleType:
    # Releases before 1.5 keep their kernels under the home folder.
    os.environ["HOME"] = os.environ["DRJIT_CACHE_DIR"] = str(cache)
    if "DRJIT_LIBLLVM_PATH" not in os.environ and (llvm := newest_llvm()):
        os.environ["DRJIT_LIBLLVM_PATH"] = str(llvm)
    # A GPU runs only when it is named.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    sys.path += sys.argv[1:]
    dr = importlib.import_module("drjit")
    importlib.import_module("drjit.llvm.ad")
    if not dr.has_backend(dr.JitBackend.LLVM):
        raise RuntimeError("it finds no LLVM; set DRJIT_LIBLLVM_PATH")
    if int(llvm_version(dr).split(".")[0]) < OLDEST_LLVM:
        raise RuntimeError(
            f"LLVM {llvm_version(dr)} is too old; set DRJIT_LIBLLVM_PATH"
        )
    # Threads do not survive a fork.
    dr.set_thread_count(0)
    # LLVM sets itself up at its first kernel, which every child would pay for.
    list(dr.llvm.Float(1, 2) + 3)
    return dr


def llvm_version(dr: ModuleType) -> str:
    version = dr.detail.llvm_version()
    return version if isinstance(version, str) else ".".join(map(str, version))


def greeting(dr: ModuleType) -> str:
    libraries = sorted(Path(dr.__path__[0]).glob("*.so"))
    return "\n".join(
        [f"drjit {dr.__version__} on LLVM {llvm_version(dr)}", *map(str, libraries)]
    )


def causes(error: BaseException | None) -> str:
    """An error after those that led to it. Its frames are only the script's, and would split a bucket."""
    if error is None:
        return ""
    return causes(error.__cause__ or error.__context__) + "".join(
        traceback.format_exception_only(error)
    )


def run(script: bytes) -> str:
    lines = []

    def report_width(name: str, array: Sized) -> None:
        lines.append(f"width {name} {len(array)}\n")

    def report_values(name: str, array: Iterable[object]) -> None:
        lines.append(f"values {name} {' '.join(map(repr, list(array)))}\n")

    try:
        exec(script, {"report_width": report_width, "report_values": report_values})
    except Exception as error:
        return "".join(lines) + "error\n" + causes(error)
    return "".join(lines)


def serve(channel: socket.socket, dr: ModuleType) -> NoReturn:
    dr.set_thread_count(THREADS)
    _, length = HEADER.unpack(receive(channel, HEADER.size))
    send(channel, b"R", run(receive(channel, length)))
    os._exit(0)


def empty(cache: Path) -> None:
    for folder, _, names in os.walk(cache):
        for name in names:
            Path(folder, name).unlink(missing_ok=True)


def main() -> None:
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    cache = Path(os.environ["XDG_CACHE_HOME"])
    try:
        dr = import_drjit(cache)
        send(channel, b"G", greeting(dr))
    except Exception as error:
        send(channel, b"E", f"Python cannot use drjit: {error}")
        os._exit(1)
    gc.freeze()
    for count in itertools.count(1):
        if (child := os.fork()) == 0:
            with contextlib.suppress(Exception):
                serve(channel, dr)
            os._exit(1)
        _, status = os.waitpid(child, 0)
        if os.waitstatus_to_exitcode(status) == HUNG_UP:
            os._exit(0)
        if count % SCRIPTS_PER_CACHE == 0:
            empty(cache)
        send(channel, b"D", str(status))


if __name__ == "__main__":
    main()
