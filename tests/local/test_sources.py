import errno
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import huggingface_hub
import pytest

from endturn.errors import SetupError
from endturn.local import LocalModel, download_size
from endturn.local.files import onnx_export
from endturn.local.files.source import Source
from tests.local.asking import COLOURS, SMALLEST, ask, result_of


@pytest.fixture
def models_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("ENDTURN_MODELS_DIR", str(tmp_path / "converted"))
    return tmp_path / "converted"


@pytest.fixture
def folder(tmp_path, models_dir):
    """The smallest model, as links that a test may replace."""
    folder = tmp_path / "model"
    folder.mkdir()
    for file in Source.parse(SMALLEST).fetch():
        (folder / file.name).symlink_to(file)
    return folder


@pytest.fixture
def hub(monkeypatch):
    """A hub on loopback that lists one model, whose every file has 1,000 bytes, and serves none."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors", "x.onnx"]
            listing = {"id": "some/model", "sha": "a" * 40, "siblings": [{"rfilename": f} for f in files]}
            body = json.dumps(listing).encode()
            self.send_response(200 if self.path == "/api/models/some/model" else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_HEAD(self):
            requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", "1000")
            self.end_headers()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        api = huggingface_hub.HfApi(endpoint=url, token=False)
        monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        server.url, server.requests = url, requests
        yield server
        server.shutdown()


def rewrite(file, change):
    content = change(file.read_bytes())
    file.unlink()
    file.write_bytes(content)


def with_keys(**keys):
    return lambda content: json.dumps(json.loads(content) | keys).encode()


def start_asking(source, **environment):
    script = (
        f"from tests.local.asking import *; print(result_of(ask(COLOURS, 'red', source={str(source)!r})))"
    )
    return subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.mark.slow
def test_two_processes_convert_at_once_over_what_a_killed_one_left(folder, models_dir):
    converted = Source.parse(str(folder)).converted
    leftovers = Path(f"{converted}.partial")
    leftovers.mkdir(parents=True)
    (leftovers / "model.onnx").write_text("half")
    processes = [start_asking(folder) for _ in range(2)]
    assert [process.communicate(timeout=300)[0] for process in processes] == ["red\n", "red\n"]
    assert list(models_dir.glob("model-*/")) == [converted]
    assert list(models_dir.glob("*.partial")) == []


def test_a_converted_model_needs_neither_the_hub_nor_its_cache(tmp_path, hub):
    ask(COLOURS, "red")
    process = start_asking(SMALLEST, HF_ENDPOINT=hub.url, HF_HUB_CACHE=str(tmp_path))
    assert process.communicate(timeout=300)[0] == "red\n"
    assert download_size(SMALLEST) == 0
    assert hub.requests == []


def test_a_full_disk_is_named_and_the_next_request_recovers(folder, models_dir, monkeypatch):
    def fill_the_disk(shape, weights, file, on_layer):
        file.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(onnx_export, "write_graph", fill_the_disk)
        with pytest.raises(SetupError, match=r"disk is full.*ENDTURN_MODELS_DIR"):
            ask(COLOURS, "red", source=str(folder))
    assert list(models_dir.glob("*/")) == []
    assert result_of(ask(COLOURS, "red", source=str(folder))) == "red"


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", with_keys(model_type="qwen2"), "'qwen2'.*Ollama"),
        ("config.json", with_keys(rope_scaling={"rope_type": "llama3"}), "rope scaling"),
        ("config.json", lambda content: b"{", "config.json.*damaged"),
        ("tokenizer.json", lambda content: b"{}", "tokenizer.*unusable"),
        ("tokenizer_config.json", with_keys(chat_template=None), "no chat template"),
        ("tokenizer_config.json", with_keys(chat_template="{{ ''.__class__.__mro__ }}"), "unusable"),
        ("model.safetensors", lambda content: content[:100_000], "cut short"),
        ("model.safetensors", lambda content: b"version https://git-lfs", "not a safetensors file"),
    ],
)
def test_a_model_that_cannot_run_is_refused_in_one_line(folder, file, change, message):
    rewrite(folder / file, change)
    with pytest.raises(SetupError, match=message) as caught:
        ask(COLOURS, "red", source=str(folder))
    assert "\n" not in str(caught.value)


def test_a_folder_with_no_model_is_refused(tmp_path, models_dir):
    with pytest.raises(SetupError, match=r"has no config\.json"):
        ask(COLOURS, "red", source=str(tmp_path))


@pytest.mark.parametrize("source", ["", "./no/such/folder", "smollm"])
def test_what_is_neither_a_folder_nor_a_name_is_refused_at_once(source):
    with pytest.raises(SetupError, match="neither a folder nor a hub name"):
        LocalModel(source)


def test_an_unknown_name_is_refused(hub, models_dir):
    with pytest.raises(SetupError, match="Check the name"):
        ask(COLOURS, "red", source="some/other")
    assert download_size("some/other") is None


def test_being_offline_is_explained(monkeypatch, models_dir):
    def unreachable(*args, **kwargs):
        raise httpx2.ConnectError("no route")

    monkeypatch.setattr(huggingface_hub, "model_info", unreachable)
    with pytest.raises(SetupError, match="Go online once"):
        ask(COLOURS, "red", source="some/model")


def test_the_download_size_counts_only_the_files_that_are_used(hub, models_dir):
    assert download_size("some/model") == 4000


def test_other_folders_and_changed_files_are_other_models(folder, tmp_path):
    before = LocalModel(str(folder))
    assert before == LocalModel(str(folder)) != LocalModel(str(tmp_path))
    assert before.base_url != LocalModel(str(tmp_path)).base_url
    rewrite(folder / "config.json", with_keys(rope_theta=1))
    assert LocalModel(str(folder)).base_url != before.base_url
