"""A webhook over real TLS, on loopback."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from rig import Rig


class Webhook(Rig):
    def test_an_anchor_goes_only_to_a_server_with_a_trusted_certificate(self) -> None:
        received: list[bytes] = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                received.append(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response_only(204)
                self.end_headers()

        make_certificate = (
            "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
            " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        )
        subprocess.run(make_certificate.split(), cwd=self.folder, capture_output=True, check=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "cert.pem", self.folder / "key.pem")
        server = self.enterContext(HTTPServer(("127.0.0.1", 0), Handler))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)

        self.record("early", "one")
        seal = ("seal", "--anchor", f"https://127.0.0.1:{server.server_port}/collect")
        self.agentaudit(*seal, status=2)
        self.assertIn("certificate", self.stderr)
        self.env["SSL_CERT_FILE"] = str(self.folder / "cert.pem")
        checkpoint = self.agentaudit(*seal)
        self.assertEqual([json.loads(body)["checkpoint"] for body in received], [checkpoint])
