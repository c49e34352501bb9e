"""Both SDKs against a mock on loopback, and the OpenAI one against a real server."""

import json
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

import stg
from stg import InputError
from stg.models.hub import checkpoint_folder
from stg.models.settings import QUICK_MODEL
from stg.runs.runner import count_requests
from tests.helpers import free_port, serving, small_dataset, wait_for_port

KEY = "not-a-real-key-123"


def body_of(maker, text, finish):
    if maker == "openai":
        reason = {"stop": "stop", "cut": "length", "blocked": "content_filter"}[finish]
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text},
            "finish_reason": reason,
        }
        return {
            "model": "m",
            "choices": [choice],
            "usage": {"prompt_tokens": 11, "completion_tokens": 7},
        }
    if finish == "blocked":
        return {"promptFeedback": {"blockReason": "SAFETY"}}
    content = {"role": "model", "parts": [{"text": text}]}
    return {
        "candidates": [
            {"content": content, "finishReason": "STOP" if finish == "stop" else "MAX_TOKENS"}
        ],
        "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 7},
    }


@pytest.fixture(params=["openai", "gemini"])
def mock(request, tmp_path, cold_cache, monkeypatch):
    maker, spec = request.param, small_dataset(tmp_path)
    monkeypatch.setenv(f"{maker.upper()}_API_KEY", KEY)

    class Mock(BaseHTTPRequestHandler):
        script, heard = [], []

        def do_POST(self):
            self.heard.append(
                (time.monotonic(), self.rfile.read(int(self.headers["content-length"])))
            )
            step = self.script.pop(0) if self.script else "stop"
            if step == "stall":
                time.sleep(1.5)
                return
            if isinstance(step, int):
                status, body = step, {"error": {"code": step, "message": f"no luck with {KEY}"}}
            else:
                text = {"stop": "[0.5, 1.5]", "cut": '{"start": 0.5, "end": 1.5, "wh'}.get(step, "")
                status, body = 200, body_of(maker, text, "stop" if step == "empty" else step)
            self.send_response(status)
            self.send_header("Retry-After", "1.2" if status == 429 else "0.01")
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with serving(Mock) as url:
        Mock.settings = {
            "model": f"{maker}:m",
            "base_url": url,
            "convention": "xyxy-1",
            "batch_size": 1,
        }

        def run(*script, limit=1, method="prompt", **settings):
            Mock.script += script
            return stg.run(
                spec, "tvg", method, limit=limit, out=tmp_path / "out", **Mock.settings | settings
            )

        Mock.run, Mock.spec = run, spec
        yield Mock


def test_a_rate_limit_is_waited_out(mock):
    run = mock.run(429)
    assert mock.heard[1][0] - mock.heard[0][0] >= 1.2
    details = run.results["q3"].answer.details
    assert (run.per_sample.tiou[0], details["input_tokens"], details["output_tokens"]) == (1, 11, 7)


@pytest.mark.parametrize("fault", [500, "stall"])
def test_a_passing_fault_is_retried(mock, fault):
    assert mock.run(fault, timeout_s=1).per_sample.status[0] == "ok"
    assert len(mock.heard) == 2


@pytest.mark.parametrize("script", [(500, 500), (400,), ("empty",)])
def test_a_lasting_fault_fails_one_sample_until_next_time_and_leaks_no_key(mock, tmp_path, script):
    assert mock.run(*script, limit=2, retries=1).per_sample.status.tolist() == ["error", "ok"]
    assert not [x for x in tmp_path.rglob("*") if x.is_file() and KEY.encode() in x.read_bytes()]
    assert mock.run(limit=2).per_sample.status.tolist() == ["ok", "ok"]


def test_blocked_and_cut_off_replies_are_told_apart(mock):
    run = mock.run("blocked", "cut", limit=2)
    assert run.per_sample.status.tolist() == ["unreadable", "ok"]
    assert [x.answer.details["finish"] for x in run.results.values()] == ["refusal", "length"]


def test_a_wrong_key_stops_the_run_at_once(mock):
    with pytest.raises(InputError, match="refused the key") as caught:
        mock.run(401, limit=4)
    assert len(mock.heard) == 1
    assert KEY not in str(caught.value)


def test_a_dry_run_counts_and_sends_nothing(mock):
    method = stg.make_method("prompt", shots=1, retrieval="listed", **mock.settings)
    counts = count_requests([stg.Cell(mock.spec, "tvg", method)])
    assert (counts["requests"], counts["images"], mock.heard) == (4, 16, [])


def test_grams_timestamps_work_and_its_evidence_is_refused(mock):
    with pytest.raises(InputError, match=r"gram\.evidence=false"):
        mock.run(method="gram")
    mock.run(method="gram", **{"gram.evidence": False})
    assert "<1.0s>" in str(json.loads(mock.heard[0][1]))


@pytest.mark.slow
def test_a_run_against_transformers_serve(tmp_path):
    folder, port = str(checkpoint_folder(QUICK_MODEL)), free_port()
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        folder,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--dtype",
        "float32",
    ]
    with subprocess.Popen(command) as server:
        try:
            wait_for_port(port, server)
            served = {
                "model": f"openai:{folder}",
                "base_url": f"http://127.0.0.1:{port}/v1",
                "convention": "xyxy-1000",
            }
            run = stg.run(
                small_dataset(tmp_path),
                "tvg",
                "prompt",
                limit=1,
                frames=1,
                max_new_tokens=8,
                **served,
            )
        finally:
            server.kill()
    assert run.errors == {}
    assert run.results["q3"].answer.reply.strip()
    assert run.results["q3"].answer.details["input_tokens"] > 64
