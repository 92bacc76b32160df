"""A first download, from a small hub of the test's own on this machine."""

import hashlib
import json
import os
import signal
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, hf_api

from fewtag import FewtagError
from fewtag.encoders import weights
from fewtag.encoders.base import DEFAULT_ENCODER

COMMIT = "c" * 40
FETCH = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from fewtag.encoders.weights import model_folder
model_folder("someone/model")
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.asked.append(self.path)
        is_listing = self.path.startswith("/api/")
        status = hub.listing_status if is_listing else hub.file_status
        name = self.path.rpartition("/")[2]
        if is_listing:
            files = [{"rfilename": key, "size": 510_000_000} for key in hub.files]
            body = json.dumps({"id": "someone/model", "sha": COMMIT, "siblings": files}).encode()
        else:
            body = hub.files[name]
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "HEAD":
            return
        if name == "model.safetensors" and hub.stalls:
            self.wfile.write(body[:100])
            hub.stalled.set()
            hub.closing.wait(60)
        else:
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files = {
        "config.json": b"{}",
        "preprocessor_config.json": b"{ }",
        "model.safetensors": bytes(1000),
        "pytorch_model.bin": b"a pickle",
        "onnx/config.json": b"{}",
    }
    server.listing_status = server.file_status = 200
    server.asked, server.stalls = [], False
    server.stalled, server.closing = threading.Event(), threading.Event()
    server.storage = tmp_path / "hub"

    def point_at(scheme):
        url = f"{scheme}://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)

    server.point_at = point_at
    point_at("http")
    settings = {"HF_HUB_CACHE": str(server.storage), "HF_HUB_DISABLE_TELEMETRY": "1"}
    for name, value in (settings | {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}).items():
        monkeypatch.setenv(name, value)
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda seconds: None)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


def test_the_download_is_announced_happens_once_and_takes_no_pickle(hub, caplog):
    folder = weights.model_folder("someone/model")
    assert "1.5 GB" in caplog.text
    assert sorted(path.name for path in folder.iterdir()) == sorted(list(hub.files)[:3])
    hub.asked.clear()
    assert weights.model_folder("someone/model") == folder
    assert hub.asked == []


def test_the_default_encoder_is_fetched_at_its_pinned_revision(hub):
    weights.model_folder(DEFAULT_ENCODER)
    assert all("75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2" in path for path in hub.asked[:2])


@pytest.mark.parametrize("step", ["listing_status", "file_status"])
@pytest.mark.parametrize(
    ("status", "words"),
    [(401, "private"), (403, "refused"), (404, "no such"), (429, "too many"), (503, "later")],
)
def test_a_refusal_is_named(step, status, words, hub):
    setattr(hub, step, status)
    with pytest.raises(FewtagError, match=f"someone/model: HTTP {status}, .*{words}"):
        weights.model_folder("someone/model")


def test_offline_mode_is_named(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(FewtagError, match="HF_HUB_OFFLINE"):
        weights.model_folder("someone/model")


def test_an_untrusted_certificate_is_named(hub, program, tmp_path):
    pem = tmp_path / "self-signed.pem"
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=proxy"]
    command = [program("openssl"), "req", *options, "-keyout", pem, "-out", pem]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    hub.socket = context.wrap_socket(hub.socket, server_side=True)
    hub.point_at("https")
    with pytest.raises(FewtagError, match=r"secure connection.*SSL_CERT_FILE"):
        weights.model_folder("someone/model")


def test_no_connection_is_named(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(FewtagError, match="Connection refused"):
        weights.model_folder("someone/model")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_download_ends_and_leaves_no_orphan(stop, hub):
    hub.stalls = True
    with subprocess.Popen([sys.executable, "-c", FETCH], stderr=subprocess.DEVNULL) as process:
        try:
            assert hub.stalled.wait(60)
            os.kill(process.pid, stop)
            process.wait(20)
        finally:
            process.kill()
    if stop == signal.SIGKILL:
        assert list(hub.storage.rglob("*.incomplete"))
        hub.stalls = False
        weights.model_folder("someone/model")
    assert list(hub.storage.rglob("*.incomplete")) == []
