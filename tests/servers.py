"""Servers for tests, all on loopback: real ones as processes, and stand-ins that follow a script."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def started(command, port, folder, **environment):
    """Run a real server until the block ends, and yield its URL."""
    url, log = f"http://127.0.0.1:{port}", folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=os.environ | environment
        )
    try:
        deadline = time.monotonic() + 120
        while True:
            with suppress(httpx.TransportError):
                if httpx.get(f"{url}/v1/models", trust_env=False).status_code != 503:
                    break
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-2000:]
            time.sleep(0.1)
        yield url
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()


@contextmanager
def serving(kind, model, folder, context, key=None):
    """Serve a GGUF file with llama_cpp.server, llama-server or ollama, on one thread. Yield its URL."""
    port = free_port()
    where = ["--model", model, "--host", "127.0.0.1", "--port", port]
    if kind == "llama_cpp.server":
        limits = ["--n_ctx", context, "--n_threads", 1, "--n_threads_batch", 1, "--use_mlock", "false"]
        command = [sys.executable, "-m", kind, *where, *limits, *(["--api_key", key] if key else [])]
    elif kind == "llama-server":
        limits = ["--ctx-size", 2 * context, "--parallel", 2, "--threads", 1, "--offline"]
        command = [kind, *where, *limits, *(["--api-key", key] if key else [])]
    else:
        own = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_NO_CLOUD": "1"}
        own["OLLAMA_HOST"] = f"127.0.0.1:{port}"
        recipe = f"FROM {model}\nPARAMETER num_ctx {context}\nPARAMETER num_thread 1\n"
        (folder / "Modelfile").write_text(recipe)
        with started([kind, "serve"], port, folder, **own) as url:
            create = [kind, "create", "small", "-f", folder / "Modelfile"]
            subprocess.run(create, env=os.environ | own, check=True, capture_output=True)
            yield f"{url}#small"
        shutil.rmtree(folder / "models")
        return
    with started(command, port, folder) as url:
        yield url


class Reply(NamedTuple):
    status: int
    body: object = ""
    headers: tuple = ()


class Seen(NamedTuple):
    path: str
    body: object
    key: str | None


class StandIn(ThreadingHTTPServer):
    """Answers each path from `routes`: a value, a Reply, or a function of the body that gives either."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, routes):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes, self.seen = routes, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def bodies(self, path):
        return [seen.body for seen in self.seen if seen.path == path]

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body, path = json.loads(sent) if sent else None, self.path.partition("?")[0]
        self.server.seen.append(Seen(path, body, self.headers.get("Authorization")))
        reply = self.server.routes.get(path, Reply(404, {"detail": "Not Found"}))
        reply = reply(body) if callable(reply) else reply
        status, body, headers = reply if isinstance(reply, Reply) else Reply(200, reply)
        if status == 0:
            return  # the connection drops
        with suppress(OSError):
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            whole = isinstance(body, dict | list | str)
            for chunk in [body if isinstance(body, str) else json.dumps(body)] if whole else body:
                self.wfile.write(chunk.encode())

    do_POST = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass
