"""GET lists the notes, and POST adds its body as one."""

import json
import os
import sqlite3
from http.server import BaseHTTPRequestHandler, HTTPServer

database = sqlite3.connect(os.environ["NOTES_DATABASE"], isolation_level=None)


class Notes(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        notes = [text for (text,) in database.execute("SELECT text FROM notes ORDER BY id")]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(notes).encode())

    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        database.execute("INSERT INTO notes (text) VALUES (?)", (text,))
        self.do_GET()


HTTPServer(("127.0.0.1", 8000), Notes).serve_forever()
