"""Runs the tests' slowest asrkit commands in forks of one process that has imported torch and numba already.

    warm.py serve SOCKET           until its standard input closes
    warm.py call SOCKET ARGUMENT...

Importing was half of the tests' time. A fork gets the caller's files, directory and environment, but not its signals,
so tests that kill a command start the real program.
"""

import marshal
import os
import socket
import sys


def call(address, *arguments):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        socket.send_fds(connection, [b"."], [0, 1, 2])
        connection.sendall(marshal.dumps((arguments, os.getcwd(), dict(os.environ))))
        connection.shutdown(socket.SHUT_WR)
        sys.exit((connection.recv(1) or b"\xff")[0])


def serve(address):
    import contextlib
    import gc
    import importlib
    import select
    import signal

    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address)
    listener.listen()
    print("listening", flush=True)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for name in ("torch._dynamo", "matplotlib.figure", "jiwer", "transformers.models.wav2vec2.modeling_wav2vec2"):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    importlib.import_module("numba").njit(lambda: 0)()  # the first call loads its compiler
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                connection.send(bytes([run_command(connection)]))
                os._exit(0)


def run_command(connection):
    import traceback

    for number, descriptor in enumerate(socket.recv_fds(connection, 1, 3)[1]):
        os.dup2(descriptor, number)
    arguments, directory, environment = marshal.loads(connection.makefile("rb").read())
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, status = ["asrkit", *arguments], 1
    try:
        from asrkit.cli.main import main

        main()
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else print(end.code, file=sys.stderr) or 1
    except Exception:
        traceback.print_exc()
    sys.stdout.flush()
    return status


if __name__ == "__main__":
    {"call": call, "serve": serve}[sys.argv[1]](*sys.argv[2:])
