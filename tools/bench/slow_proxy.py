"""slow_proxy.py PORT MS: passes HTTP on to that port of loopback, each request MS later. Prints its own port, and then a
line for each request. The kernel moves the bodies, so that the proxy takes little of the processors."""

import fcntl
import os
import re
import socket
import sys
import threading
import time
from contextlib import suppress

PIPE_BYTES = 1 << 20


def relay(source: socket.socket, target: socket.socket, pipe: tuple[int, int], size: int) -> None:
    while size and (waiting := os.splice(source.fileno(), pipe[1], min(size, PIPE_BYTES))):
        size -= waiting
        while waiting:
            waiting -= os.splice(pipe[0], target.fileno(), waiting)


def delay_requests(client: socket.socket, server: socket.socket, pipe: tuple[int, int]) -> None:
    while start := client.recv(8192, socket.MSG_PEEK):
        if b"\r\n\r\n" not in start:
            continue
        head = client.recv(start.index(b"\r\n\r\n") + 4)
        os.write(1, head.split(b"\r")[0] + b"\n")
        time.sleep(float(sys.argv[2]) / 1000)
        server.sendall(head)
        length = re.search(rb"(?i)\ncontent-length: *(\d+)", head)
        relay(client, server, pipe, int(length[1]) if length else 0)


def forward(source: socket.socket, target: socket.socket, is_to_server: bool) -> None:
    pipe = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(pipe[0], fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if is_to_server:
            delay_requests(source, target, pipe)
        else:
            relay(source, target, pipe, sys.maxsize)
        target.shutdown(socket.SHUT_WR)
    for end in pipe:
        os.close(end)


def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    while True:
        client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", int(sys.argv[1])))
        for direction in [(client, server, True), (server, client, False)]:
            threading.Thread(target=forward, args=direction, daemon=True).start()


if __name__ == "__main__":
    main()
