"""What a library calls success, or fixed for life, and is not."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from deck.exchange.otlp import Exporter, Span
from deck.model.problems import UserError

REJECTION = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})


@pytest.mark.parametrize(
    ("status", "kind", "body", "said"),
    [
        (308, "text/plain", b"", "308, a redirect"),
        (200, "text/html", b"<p>Sign in", "a web page"),
        (200, "application/x-protobuf", REJECTION.SerializeToString(), "rejected 1 of a batch: too old"),
    ],
)
def test_spans_that_were_not_taken_do_not_count_as_sent(status, kind, body, said):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(UserError, match=said):
            Exporter(f"http://127.0.0.1:{server.server_port}").send([Span(1, 1, 0, "a", 1.0, 2.0, {})])
