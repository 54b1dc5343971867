"""Servers on loopback: an object store, and a proxy before it that logs requests and fails them."""

import hashlib
import hmac
import http.client
import http.server
import os
import shutil
import socket
import struct
import subprocess
import threading
import time
from collections import namedtuple
from datetime import timedelta
from email.utils import format_datetime, parsedate_to_datetime
from urllib.parse import quote
from xml.etree import ElementTree

KEY_ID, SECRET = "test-key-id", "test/secret+that+no+error+may+show"
STORE = os.environ.get("H5CKPT_S3_SERVER") or shutil.which("minio") or shutil.which("moto_server")

Request = namedtuple("Request", "method path headers")


def own_environment(home):
    """Nothing of the user's AWS settings, and a proxy on a closed port for any host but this one."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("AWS_", "SSL_", "H5CKPT_")) and not name.upper().endswith("_PROXY")
    }
    return kept | {
        "HOME": str(home),
        "AWS_CONFIG_FILE": f"{home}/config",
        "AWS_SHARED_CREDENTIALS_FILE": f"{home}/credentials",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{CLOSED_PORT}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "all_proxy": f"http://127.0.0.1:{CLOSED_PORT}",
        "no_proxy": "127.0.0.1,localhost",
    }


def hold_port():
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder


CLOSED = hold_port()
CLOSED_PORT = CLOSED.getsockname()[1]


def signature(method, path, query, headers, when):
    names = sorted(headers)
    lines = [method, path, query, *(f"{name}:{headers[name]}" for name in names), "", ";".join(names)]
    digest = hashlib.sha256("\n".join([*lines, "UNSIGNED-PAYLOAD"]).encode()).hexdigest()
    key = f"AWS4{SECRET}".encode()
    for step in [*scope_of(when).split("/"), f"AWS4-HMAC-SHA256\n{when}\n{scope_of(when)}\n{digest}"]:
        key = hmac.digest(key, step.encode(), "sha256")
    return key.hex()


def scope_of(when):
    return f"{when[:8]}/us-east-1/s3/aws4_request"


def query_of(fields):
    return "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(fields.items()))


class Store:
    """MinIO or moto, and a client for it that shares no code with the library."""

    def __init__(self, folder):
        with hold_port() as holder:
            self.port = holder.getsockname()[1]
        self.host = f"127.0.0.1:{self.port}"
        self.is_minio = "minio" in os.path.basename(STORE)
        arguments = ["server", f"{folder}/objects", "--address", self.host]
        settings = {f"MINIO_{name}": "off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
        settings |= {"MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET, "LD_PRELOAD": ""}
        self.process = subprocess.Popen(
            [STORE, *(arguments if self.is_minio else ["-H", "127.0.0.1", "-p", str(self.port)])],
            env=own_environment(folder) | settings,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while not self.is_ready():
            assert self.process.poll() is None, f"{STORE} has ended"
            time.sleep(0.05)

    def is_ready(self):
        try:
            return self.ask("GET", "") is not None
        except (OSError, AssertionError):
            return False

    def close(self):
        self.process.kill()
        self.process.wait()

    def environment(self, port=None):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def ask(self, method, url, body=None, **fields):
        when = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        path, query = "/" + quote(url.removeprefix("s3://")), query_of(fields)
        headers = {"host": self.host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": when}
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{scope_of(when)}, SignedHeaders={';'.join(headers)}, "
            f"Signature={signature(method, path, query, headers, when)}"
        )
        connection = http.client.HTTPConnection(self.host)
        try:
            connection.request(method, f"{path}?{query}".rstrip("?"), body, headers)
            answer = connection.getresponse()
            content = answer.read()
        finally:
            connection.close()
        assert answer.status < 300, (method, url, content)
        return content

    def presign(self, url):
        when = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        fields = {"Algorithm": "AWS4-HMAC-SHA256", "Credential": f"{KEY_ID}/{scope_of(when)}", "Date": when}
        fields |= {"Expires": "600", "SignedHeaders": "host"}
        path = "/" + quote(url.removeprefix("s3://"))
        query = query_of({f"X-Amz-{name}": value for name, value in fields.items()})
        signed = signature("GET", path, query, {"host": self.host}, when)
        return f"http://{self.host}{path}?{query}&X-Amz-Signature={signed}"

    def listed(self, bucket, **fields):
        return [
            key.text for key in ElementTree.fromstring(self.ask("GET", bucket, **fields)).iterfind("*/{*}Key")
        ]

    def keys(self, bucket):
        return self.listed(bucket, **{"list-type": "2"})

    def uploads(self, bucket, keys):
        """MinIO lists the uploads of one key at a time."""
        return [found for key in keys for found in self.listed(bucket, prefix=key, uploads="")]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.log.append(Request(self.command, self.path, self.headers))
        self.server.respond(self)

    do_GET = do_PUT = do_POST = do_DELETE = serve

    def answer(self, status, body=b"", headers=(), missing_bytes=0):
        self.send_response_only(status)
        for name, value in {**dict(headers), "Content-Length": len(body) + missing_bytes}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        self.close_connection |= missing_bytes > 0

    def refuse(self, status, code, message="as the test wished", headers=()):
        self.answer(
            status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode(), headers
        )

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, respond, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond, self.log, self.port = respond, [], self.server_address[1]
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, address):
        """Clients hang up when they have enough, or are killed."""

    def close(self):
        self.shutdown()
        self.server_close()


class Proxy(Server):
    """`fault` gives what to do with a request: None, a name from FAULTS, or a function of the handler."""

    FAULTS = ("500", "503", "reset", "cut body", "error in 200", "lost answer")

    def __init__(self, store):
        super().__init__(self.relay)
        self.store, self.fault = store, lambda request: None
        self.age = timedelta()  # by which every object seems older than it is

    def relay(self, handler):
        fault = self.fault(handler)
        if callable(fault):
            return fault(handler)
        if fault in ("500", "503", "error in 200"):
            return handler.refuse(int(fault[-3:]), "SlowDown" if fault == "503" else "InternalError")
        if fault == "reset":
            return handler.reset()
        status, body, headers = self.forward(handler)
        if fault == "lost answer":
            return handler.reset()
        if fault == "cut body":
            return handler.answer(
                status, body[: len(body) // 2], headers, len(body) - len(body) // 2 + (not body)
            )
        return handler.answer(status, body, headers)

    def forward(self, handler):
        connection = http.client.HTTPConnection(self.store.host)
        try:
            headers = {name: value for name, value in handler.headers.items() if name != "Expect"}
            connection.request(handler.command, handler.path, handler.body, headers)
            answer = connection.getresponse()
            if self.age and (written := answer.getheader("Last-Modified")):
                earlier = parsedate_to_datetime(written) - self.age
                answer.headers.replace_header("Last-Modified", format_datetime(earlier, usegmt=True))
            unwanted = ("content-length", "transfer-encoding", "connection")
            return (
                answer.status,
                answer.read(),
                [h for h in answer.getheaders() if h[0].lower() not in unwanted],
            )
        finally:
            connection.close()
