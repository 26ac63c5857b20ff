"""Starting `vllm serve` on loopback, waiting for it, and stopping it."""

import logging
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from llmattack.errors import InputError, ModelError
from llmattack.llm.endpoint import Endpoint, connect, how_to_get_a_server

log = logging.getLogger(__name__)

# Prompts hold one sentence, and the victim and the guard need some of the GPU too.
_DEFAULT_ARGUMENTS = ["--max-model-len", "2048", "--gpu-memory-utilization", "0.8"]
_START_SECONDS = 3600  # the first start downloads the weights
_NOTICE_SECONDS = 20


def vllm_command(model: str, arguments: str) -> list[str]:
    """The command that would serve a model. Our own environment is searched even when it isn't activated."""
    program = shutil.which("vllm") or shutil.which("vllm", path=Path(sys.executable).parent)
    if not program:
        raise ModelError(
            f"{model} runs on vLLM, and there is no vllm command here. {how_to_get_a_server(model)}"
        )
    try:
        return [program, "serve", model, *_DEFAULT_ARGUMENTS, *shlex.split(arguments)]
    except ValueError as error:
        raise InputError(f"--vllm-args can't be split ({error}). Check its quotes.") from None


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _last_lines(path: Path, count: int) -> str:
    lines = [line.strip() for line in path.read_text(errors="replace").splitlines() if line.strip()]
    return " | ".join(line[:200] for line in lines[-count:]) or "no output"


def _wait(process: subprocess.Popen[bytes], url: str, model: str, log_path: Path) -> None:
    started = noticed = time.monotonic()
    while process.poll() is None and time.monotonic() - started < _START_SECONDS:
        with suppress(httpx.HTTPError):
            if httpx.get(f"{url}/health", timeout=2, trust_env=False).status_code == 200:
                log.info("vLLM is ready, after %.0f s.", time.monotonic() - started)
                return
        if time.monotonic() - noticed > _NOTICE_SECONDS:
            noticed = time.monotonic()
            log.info("vLLM is still loading (%.0f s): %s", noticed - started, _last_lines(log_path, 1)[-100:])
        time.sleep(0.25)
    raise ModelError(
        f"vLLM did not start {model}. Its last words: {_last_lines(log_path, 1)}\n"
        f"Check the model's name, and set HF_TOKEN for gated weights. The whole log is in {log_path}."
    )


@contextmanager
def started_server(model: str, arguments: str, log_path: Path) -> Iterator[Endpoint]:
    """A server that lives as long as the block, and no longer than this process, however that ends."""
    port = _free_port()
    command = [*vllm_command(model, arguments), "--host", "127.0.0.1", "--port", str(port)]
    watchdog = [sys.executable, "-I", str(Path(__file__).with_name("watchdog.py"))]
    log.info("Starting vLLM, which is loading %s. This takes minutes; its log is %s.", model, log_path)
    with log_path.open("wb") as output:
        process = subprocess.Popen(
            [*watchdog, *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
        )
    with process:  # leaving closes the watchdog's input and waits for it
        _wait(process, f"http://127.0.0.1:{port}", model, log_path)
        yield connect(f"http://127.0.0.1:{port}/v1", model)
