import asyncio
import os
import subprocess
import sys

import httpx2
import huggingface_hub
import numpy as np
import pytest
from pydantic_ai.models import override_allow_model_requests

from endturn.embeddings import resolve_embedder
from endturn.embeddings.encoder import sentence_encoder
from endturn.embeddings.files import GRAPH_FILE, encoder_folder
from endturn.errors import SetupError


@pytest.fixture
def models_dir(tmp_path, monkeypatch):
    encoder_folder()
    monkeypatch.setenv("ENDTURN_MODELS_DIR", str(tmp_path))
    return tmp_path


def test_texts_that_mean_the_same_are_nearest():
    refund, money_back, weather = sentence_encoder().encode(
        ["A refund, please", "I want my money back", "Rain"]
    )
    assert refund @ money_back > refund @ weather + 0.3


def test_any_text_gets_a_unit_vector():
    vectors = sentence_encoder().encode(["", " ", "\ud800", "\0", "退款 🙂", "[SEP]", "x" * 5000])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)


def test_no_texts_give_no_rows():
    assert sentence_encoder().encode([]).shape == (0, 384)


def test_a_vector_does_not_depend_on_its_batch():
    texts = [f"Order {n} is late. " * (1 + n % 3) for n in range(20)] + ["", "Where is it? " * 100]
    together = sentence_encoder().encode(texts)
    alone = np.concatenate([sentence_encoder().encode([text]) for text in texts])
    assert np.array_equal(together, alone)


def test_the_end_of_a_long_text_counts():
    start = "The weather is mild today. " * 50
    plain, longer, topic = sentence_encoder().encode(
        [start, start + "My card was stolen. " * 50, "card theft"]
    )
    assert longer @ topic > plain @ topic + 0.2


def test_the_local_embedder_works_where_model_requests_are_blocked():
    with override_allow_model_requests(False):
        result = asyncio.run(resolve_embedder("local").embed_documents(["one", "two"]))
    assert np.array_equal(result.embeddings, sentence_encoder().encode(["one", "two"]))


def test_an_embedder_is_used_as_it_is():
    embedder = resolve_embedder("local")
    assert resolve_embedder(embedder) is embedder


@pytest.mark.parametrize(("given", "error"), [("minilm", ValueError), (3, TypeError)])
def test_what_is_no_embedder_is_refused(given, error):
    with pytest.raises(error, match="give 'local'"):
        resolve_embedder(given)


def test_a_download_that_fails_halfway_leaves_nothing_and_can_be_repeated(models_dir, monkeypatch):
    download = huggingface_hub.hf_hub_download

    def lose_the_connection(name, path, **options):
        if path.endswith(GRAPH_FILE):
            raise httpx2.ConnectError("no route")
        return download(name, path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(huggingface_hub, "hf_hub_download", lose_the_connection)
        with pytest.raises(SetupError, match="Go online once"):
            sentence_encoder()
    assert list(models_dir.glob("*/")) == []
    assert sentence_encoder().encode(["again"]).shape == (1, 384)


def test_damaged_files_are_named(models_dir):
    (encoder_folder() / GRAPH_FILE).write_text("half")
    with pytest.raises(SetupError, match="to download it again"):
        sentence_encoder()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_another_thread_encodes_can_encode():
    script = """
import os, threading
from endturn.embeddings.encoder import sentence_encoder
expected = sentence_encoder().encode(["text"])
threading.Thread(target=sentence_encoder().encode, args=[["busy " * 200] * 500], daemon=True).start()
if os.fork() == 0:
    os._exit(0 if (sentence_encoder().encode(["text"]) == expected).all() else 1)
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    assert subprocess.run([sys.executable, "-c", script], env=environment, timeout=120).returncode == 0
