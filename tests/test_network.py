"""Deadlines, signals and proxies, for victims and LLM servers alike."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.conftest import VICTIM
from tests.servers import Reply, classifier, vllm

HANG = 30
TARGETS = ["victim", "models", "chat"]


def flags_for(target, url):
    if target == "victim":
        return ["--attack", "homoglyph", "--victim", url]
    return ["--attack", "lexical", "--guard", "off", "--model", "mistral", "--base-url", url]


@pytest.mark.parametrize("part", ["headers", "body"])
@pytest.mark.parametrize("target", TARGETS)
def test_the_timeout_is_for_the_whole_exchange(attack, serve, monkeypatch, target, part):
    monkeypatch.setattr("llmattack.llm.endpoint._CHECK_SECONDS", 0.5 if target == "models" else HANG)
    server = serve(
        lambda path, body: vllm(path, body) if target == "chat" and not body else Reply("", drip=part)
    )
    ended = attack(
        *flags_for(target, server.url), "--timeout", 0.5, "--retries", 0, "--limit", 1, "--out", "out"
    )
    said = ended.err + "".join(path.read_text() for path in Path("out").glob("results.jsonl"))
    assert ended.status == 3 and "no whole reply in 0.5 s" in said


def status_after(number, data, flags, ready):
    command = [sys.executable, "-m", "llmattack", "run", "--data", data, "--out", "out", *flags]
    with subprocess.Popen(
        command if "--victim" in flags else [*command, "--victim", VICTIM],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        try:
            while not ready():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.05)
            process.send_signal(number)
            assert "Traceback" not in process.communicate(timeout=HANG)[1]
            return process.returncode
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("target", "number", "stall"),
    [
        ("victim", signal.SIGINT, Reply("", drip="headers")),
        ("victim", signal.SIGTERM, Reply({}, 429, (("Retry-After", "100"),))),
        ("chat", signal.SIGINT, Reply({}, 429, (("Retry-After", "50"),))),
        ("chat", signal.SIGTERM, Reply("", drip="body")),
    ],
)
def test_a_signal_ends_a_stall(data, serve, target, number, stall):
    stalled = threading.Event()

    def answer(path, body):
        if len(server.requests) == 1 or not body:
            return (classifier if target == "victim" else vllm)(path, body)
        stalled.set()
        return stall

    server = serve(answer)
    assert status_after(number, data, flags_for(target, server.url), stalled.is_set) == 128 + number


@pytest.mark.parametrize("when", ["import", "call"])
def test_a_function_victim_does_not_swallow_sigterm(data, when):
    Path("slow.py").write_text(
        "import pathlib, time\n"
        "def predict(texts):\n"
        "    try:\n"
        "        pathlib.Path('busy').touch()\n"
        "        time.sleep(100)\n"
        "    finally:\n"
        "        pathlib.Path('unwound').touch()\n" + "predict([])" * (when == "import")
    )
    flags = ["--attack", "homoglyph", "--victim", "slow.py:predict"]
    assert status_after(signal.SIGTERM, data, flags, Path("busy").exists) == 143
    assert Path("unwound").exists()


@pytest.fixture
def use_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    return lambda url: [monkeypatch.setenv(name, url) for name in ("http_proxy", "ALL_PROXY", "OPENAI_PROXY")]


@pytest.mark.parametrize("scheme", ["http", "socks"])
@pytest.mark.parametrize("target", ["victim", "chat"])
def test_a_proxy_is_not_used_for_this_machine(attack, serve, use_proxy, target, scheme):
    proxy, server = serve(lambda *_: Reply({}, 502)), serve(classifier if target == "victim" else vllm)
    use_proxy(proxy.url.replace("http", scheme))
    assert attack(*flags_for(target, server.url), "--limit", 1, "--retries", 0).status == 0
    assert not proxy.requests


@pytest.mark.parametrize("target", ["victim", "chat"])
def test_another_machine_is_reached_through_the_proxy(attack, serve, use_proxy, monkeypatch, target):
    monkeypatch.setattr("llmattack.network.client.is_loopback", lambda host: False)
    proxy, server = (serve(classifier if target == "victim" else vllm) for _ in range(2))
    use_proxy(proxy.url)
    assert attack(*flags_for(target, server.url), "--limit", 1).status == 0
    assert proxy.requests and not server.requests
    proxy.requests.clear()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert attack(*flags_for(target, server.url), "--limit", 1).status == 0
    assert server.requests and not proxy.requests


def test_which_hosts_are_this_machine():
    from llmattack.network.urls import is_loopback

    assert all(map(is_loopback, ["localhost", "llm.localhost", "127.0.0.2", "::1", "0.0.0.0"]))
    assert not any(map(is_loopback, ["localhost.invalid", "127.0.0.1.invalid", "192.0.2.1"]))
