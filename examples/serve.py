"""Serve DistilBERT SST-2 on loopback, in the shape of Hugging Face's Inference Endpoints.

python examples/serve.py PORT [--normalise]
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from transformers import pipeline

from llmattack import normalise

classify = pipeline("text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["inputs"]
        if "--normalise" in sys.argv:
            texts = [normalise(text) for text in texts]
        reply = json.dumps(classify(texts, top_k=None, truncation=True, batch_size=32)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *args):
        pass


server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
