"""`make data` against a mock of both hosts."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlparse

import pytest

import stg
from stg.data import fetch
from tests.helpers import DEMO, DEMO_KNOWSHOW, serving

COMMIT = "a" * 40


@pytest.fixture
def host(monkeypatch):
    release = stg.load_dataset(DEMO, "tvg").test[0].query.clip.path.parents[3]
    questions = stg.load_dataset(DEMO_KNOWSHOW, "pgr").test[0].query.clip.path.parents[1]
    public = [*release.glob("*/meta-data/*"), *release.glob("animal/videos/clips/*")]
    on_hub = {f"data/{x.relative_to(release)}": x.read_bytes() for x in public}
    files = on_hub | {x: next(questions.rglob(x)).read_bytes() for x in fetch.FILES.values()}
    for task, name in fetch.FILES.items():
        monkeypatch.setitem(fetch.SHA256_1_1, task, hashlib.sha256(files[name]).hexdigest())

    class Host(BaseHTTPRequestHandler):
        sent, spoilt = [], set()

        def do_HEAD(self):
            path = unquote(urlparse(self.path).path)
            self.name = path.split(f"/resolve/{COMMIT}/")[-1].lstrip("/")
            if "/tree/" in path:
                body = json.dumps(
                    [
                        {"type": "file", "path": k, "size": len(x), "oid": "b" * 40}
                        for k, x in on_hub.items()
                    ]
                ).encode()
            elif path.startswith("/api/"):
                body = json.dumps(
                    {"id": "x/y", "sha": COMMIT, "siblings": [{"rfilename": x} for x in on_hub]}
                ).encode()
            else:
                body = b"damaged" if self.name in self.spoilt else files[self.name]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())
            self.sent.extend({self.name} & files.keys())

    with serving(Host) as url:
        monkeypatch.setenv("STG_KNOWSHOW_URL", url)
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        yield Host


def test_a_damaged_file_is_refused_and_the_next_run_resumes(host, tmp_path):
    last = fetch.FILES["tgr"]
    host.spoilt.add(last)
    with pytest.raises(stg.InputError, match="checksum"):
        fetch.fetch(tmp_path)
    assert not list(tmp_path.rglob(last))
    host.spoilt.clear()
    host.sent.clear()
    report = fetch.fetch(tmp_path)
    assert host.sent == [last]
    assert "MECCANO" in report and "Charades" in report and "Animal Kingdom" not in report
    assert f"{tmp_path}/AnyGroundBench/data/sports/videos/clips" in report


def test_a_partial_dataset_states_its_coverage(host, tmp_path, checkpoint):
    fetch.fetch(tmp_path)
    settings = {
        "model": checkpoint("qwen2_5_vl"),
        "frames": 1,
        "long_side": 64,
        "max_new_tokens": 2,
    }
    run = stg.run(f"anyground:{tmp_path}/AnyGroundBench", "tvg", "prompt", **settings)
    assert set(run.summary.coverage) == {"4 of 20"}
