"""An Ollama server of our own, on the loopback interface."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

from support import needs


@contextmanager
def ollama_server(folder):
    """The environment in which the `ollama` command reaches it."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    folder.mkdir()
    settings = {"OLLAMA_HOST": f"127.0.0.1:{port}", "HOME": str(folder), "OLLAMA_NO_CLOUD": "1"}
    environment, program = os.environ | settings, needs.program("ollama")
    with subprocess.Popen([program, "serve"], env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while subprocess.run([program, "list"], env=environment, capture_output=True).returncode:
                assert server.poll() is None
                time.sleep(0.2)
            yield {"OLLAMA_HOST": settings["OLLAMA_HOST"]}
        finally:
            server.terminate()


def chat(environment, model, messages):
    options = {"temperature": 0, "num_predict": 80, "num_thread": 1, "num_ctx": 512}
    body = json.dumps({"model": model, "messages": messages, "stream": False, "options": options}).encode()
    with build_opener(ProxyHandler({})).open(f"http://{environment['OLLAMA_HOST']}/api/chat", body) as answer:
        return json.load(answer)
