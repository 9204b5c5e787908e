"""A web app for the tests, bound to loopback. Usage: app.py PORT [SECONDS BEFORE /health ANSWERS 200]"""

import base64
import hashlib
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = int(sys.argv[1])
WARM_AT = time.time() + float((sys.argv[2:] or [0])[0])


class App(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def begin(self, kind):
        self.close_connection = True
        self.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n".encode())

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def echo_websocket(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.answer(
            101, headers=[("Connection", "Upgrade"), ("Upgrade", "websocket"), ("Sec-WebSocket-Accept", accept)]
        )
        self.close_connection = True
        while len(head := self.rfile.read(6)) == 6:
            payload = bytes(byte ^ head[2 + at % 4] for at, byte in enumerate(self.rfile.read(head[1] & 127)))
            if head[0] == 0x81:
                self.wfile.write(bytes([0x81, len(payload)]) + payload)

    def do_GET(self):
        if time.time() < WARM_AT:
            return self.answer(503)
        if self.path == "/socket":
            return self.echo_websocket()
        if self.path == "/events":
            self.begin("text/event-stream")
            self.wfile.write(b"data: first\n\n")
            while not os.path.exists("/root/go"):
                self.wfile.write(b": waiting\n\n")
                time.sleep(0.2)
            return self.wfile.write(b"data: last\n\n")
        if self.path == "/large":
            self.begin("application/octet-stream")
            for sent in range(128):
                self.wfile.write(bytes(1 << 20))
                os.truncate("/root/sent", sent + 1)
            return
        if self.path == "/redirect":
            cookies = ["mine=1; Domain=localhost; Path=/", "berth_preview=planted"]
            return self.answer(
                302,
                headers=[
                    ("Location", f"http://localhost:{PORT}/next?a=b"),
                    *(("Set-Cookie", each) for each in cookies),
                ],
            )
        if self.path == "/huge-headers":
            return self.answer(200, headers=[("X-Huge", "x" * 100_000)])
        if self.path == "/garbage":
            return self.wfile.write(b"SSH-2.0-nothing\r\n")
        if self.path == "/cut":
            self.close_connection = True
            return self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
        if self.path == "/refuse":
            self.close_connection = True
            return self.answer(413, b"too much")
        seen = {"path": self.path, "headers": {name.lower(): value for name, value in self.headers.items()}}
        self.answer(200, json.dumps({**seen, "sha256": hashlib.sha256(self.body()).hexdigest()}).encode())

    do_POST = do_GET


ThreadingHTTPServer.request_queue_size = 512
ThreadingHTTPServer(("127.0.0.1", PORT), App).serve_forever()
