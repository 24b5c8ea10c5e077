"""Runs scripts on Dr.Jit for a diverge worker, which is at the other end of standard input.

This process only imports Dr.Jit and forks a child for each script. A crash then costs no import, and no script is
blamed for the memory that an earlier one corrupted. CUDA does not survive a fork, so on that back end this process runs
the scripts itself.

The arguments are the back end, and folders in which to look for Dr.Jit last.

A message is a tag, a little-endian 32-bit length and that many bytes:
  G  the version and libraries, once     E  why Dr.Jit cannot be used, in place of G
  S  a script, from the worker           R  its readings
  D  the script has ended, with the wait status of its child
"""

import contextlib
import ctypes
import gc
import importlib
import itertools
import os
import re
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Iterable, Sized
from pathlib import Path
from types import ModuleType

HEADER = struct.Struct("<cI")
SCRIPTS_PER_CACHE = 1000
# Every core has a worker of its own, but two threads keep the paths that only a pool takes.
THREADS = 2
HUNG_UP = 86
OLDEST_LLVM = 18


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


def import_drjit(cache: Path, on_cuda: bool) -> ModuleType:
    # Releases before 1.5 keep their kernels under the home folder.
    os.environ["HOME"] = os.environ["DRJIT_CACHE_DIR"] = str(cache)
    if "DRJIT_LIBLLVM_PATH" not in os.environ and (llvm := newest_llvm()):
        os.environ["DRJIT_LIBLLVM_PATH"] = str(llvm)
    if not on_cuda:
        # A GPU runs only when it is named.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    sys.path += sys.argv[2:]
    dr = importlib.import_module("drjit")
    if on_cuda and not dr.has_backend(dr.JitBackend.CUDA):
        raise RuntimeError("its CUDA back end finds no NVIDIA driver or GPU")
    return dr


def prepare_to_fork(dr: ModuleType) -> None:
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
    gc.freeze()


def print_stacks_on_signals() -> None:
    """Borrows LLVM's handler. One in Python would wait forever for the lock of the thread that waits for a kernel."""
    if "LLVM_SYMBOLIZER_PATH" not in os.environ:
        # The exported names tell bugs apart, and the rest cost eight times a script.
        os.environ["LLVM_DISABLE_SYMBOLIZATION"] = "1"
    llvm = ctypes.CDLL(os.environ["DRJIT_LIBLLVM_PATH"])
    install = llvm["_ZN4llvm3sys28PrintStackTraceOnErrorSignalENS_9StringRefEb"]
    install(b"", ctypes.c_size_t(0), False)
    # Dr.Jit says why it aborts.
    signal.signal(signal.SIGABRT, signal.SIG_DFL)


def llvm_version(dr: ModuleType) -> str:
    version = dr.detail.llvm_version()
    return version if isinstance(version, str) else ".".join(map(str, version))


def greeting(dr: ModuleType, on_cuda: bool) -> str:
    libraries = sorted(Path(dr.__path__[0]).glob("*.so"))
    backend = "CUDA" if on_cuda else f"LLVM {llvm_version(dr)}"
    return "\n".join([f"drjit {dr.__version__} on {backend}", *map(str, libraries)])


def causes(error: BaseException | None) -> str:
    """An error after those that led to it. Its frames are only the script's, and would split a bucket."""
    if error is None:
        return ""
    # Flags come and go between releases, and each Python words a missing one in its own way.
    if isinstance(error, AttributeError) and error.obj is sys.modules["drjit"].JitFlag:
        return f"this Dr.Jit has no flag {error.name}\n"
    return causes(error.__cause__ or error.__context__) + "".join(
        traceback.format_exception_only(error)
    )


def run(script: bytes) -> str:
    lines = []

    def report_width(name: str, array: Sized) -> None:
        lines.append(f"width {name} {len(array)}\n")

    def report_values(name: str, array: Iterable[object]) -> None:
        lines.append(f"values {name} {' '.join(map(repr, list(array)))}\n")

    reporters = {"report_width": report_width, "report_values": report_values}
    try:
        exec(script, reporters)  # noqa: S102 - diverge printed it from a program
    except Exception as error:  # noqa: BLE001 - any error is a result
        return "".join(lines) + "error\n" + causes(error)
    return "".join(lines)


def answer(channel: socket.socket) -> None:
    _, length = HEADER.unpack(receive(channel, HEADER.size))
    send(channel, b"R", run(receive(channel, length)))


def empty(cache: Path) -> None:
    for folder, _, names in os.walk(cache):
        for name in names:
            Path(folder, name).unlink(missing_ok=True)


def serve_from_children(channel: socket.socket, dr: ModuleType, cache: Path) -> None:
    for count in itertools.count(1):
        if (child := os.fork()) == 0:
            with contextlib.suppress(Exception):
                dr.set_thread_count(THREADS)
                answer(channel)
                os._exit(0)
            os._exit(1)
        _, status = os.waitpid(child, 0)
        if os.waitstatus_to_exitcode(status) == HUNG_UP:
            os._exit(0)
        if count % SCRIPTS_PER_CACHE == 0:
            empty(cache)
        send(channel, b"D", str(status))


def serve_in_place(channel: socket.socket, dr: ModuleType, cache: Path) -> None:
    flags = [
        flag for flag in dr.JitFlag.__members__.values() if flag.value.bit_count() == 1
    ]
    defaults = [(flag, dr.flag(flag)) for flag in flags]
    for count in itertools.count(1):
        answer(channel)
        for flag, is_on in defaults:
            dr.set_flag(flag, is_on)
        # A script's functions and its variables refer to each other.
        gc.collect()
        # What a script left scheduled or running must not fail in the next one.
        with contextlib.suppress(Exception):
            dr.eval()
            dr.sync_thread()
        if count % SCRIPTS_PER_CACHE == 0:
            empty(cache)
        send(channel, b"D", "0")


def main() -> None:
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    cache, on_cuda = Path(os.environ["XDG_CACHE_HOME"]), sys.argv[1] == "cuda"
    try:
        dr = import_drjit(cache, on_cuda)
        if not on_cuda:
            prepare_to_fork(dr)
        with contextlib.suppress(KeyError, AttributeError, OSError):
            print_stacks_on_signals()
        send(channel, b"G", greeting(dr, on_cuda))
    except Exception as error:  # noqa: BLE001 - the worker reports it
        send(channel, b"E", f"Python cannot use drjit: {error}")
        os._exit(1)
    (serve_in_place if on_cuda else serve_from_children)(channel, dr, cache)


if __name__ == "__main__":
    main()
