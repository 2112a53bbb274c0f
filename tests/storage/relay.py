"""A loopback relay in front of the test's S3 server, which goes down after a set number of requests."""

import socket
import threading
from contextlib import suppress
from select import select
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class _Connection(BaseRequestHandler):
    def handle(self):
        client, relay = self.request, self.server
        with socket.create_connection(relay.upstream) as server, suppress(ConnectionError):
            while data := (ready := select([client, server], [], [])[0][0]).recv(65536):
                if ready is client:
                    relay.requests_left -= data.startswith((b"GET ", b"PUT ", b"POST ", b"DELETE ", b"HEAD "))
                # The first request too many still arrives; only its answer is lost.
                if relay.requests_left < (-1 if ready is client else 0):
                    return
                (server if ready is client else client).sendall(data)


class Relay(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.upstream = urlsplit(upstream).hostname, urlsplit(upstream).port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests_left = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
