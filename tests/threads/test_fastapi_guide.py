import runpy

import pytest
from fastapi.testclient import TestClient

from tests.test_docs import ROOT, code_of

ANN = {"X-Customer": "ann"}
STAFF = {"X-Role": "staff"}


@pytest.fixture
def page(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text(code_of(ROOT / "docs" / "fastapi.md"))
    return runpy.run_path("app.py")


def test_a_refund_that_was_paid_leaves_the_reviews_though_the_model_then_fails(server, page, capsys):
    server.reset(script=[{"tool": "refund", "value": {"order": 7, "euros": 30}}], default="400")
    with TestClient(page["app"]) as client:
        client.post("/chat", json={"text": "It broke."}, headers=ANN)
        [call] = client.get("/reviews", headers=STAFF).json()["ann"]
        assert client.post("/reviews/ann", json=[call["id"]], headers=STAFF).status_code == 502
        assert "Refunding" in capsys.readouterr().out
        assert client.get("/reviews", headers=STAFF).json() == {}


def test_the_support_chat_refunds_once_and_erases(server, page, capsys):
    server.reset(
        script=[
            {"tool": "add_memory", "value": {"content": "Lives in Oslo."}},
            {"tool": "refund", "value": {"order": 7, "euros": 30}},
            {"value": {"result": "Refunded."}},
        ]
    )
    with TestClient(page["app"]) as client:
        assert "approve" in client.post("/chat", json={"text": "It broke."}, headers=ANN).json()["text"]
        [call] = client.get("/reviews", headers=STAFF).json()["ann"]
        assert call["arguments"] == {"order": 7, "euros": 30}
        assert client.post("/reviews/ann", json=[call["id"]], headers=ANN).status_code == 403
        assert capsys.readouterr().out == ""

        assert client.post("/reviews/ann", json=[call["id"]], headers=STAFF).json() == {"text": "Refunded."}
        assert client.post("/reviews/ann", json=[call["id"]], headers=STAFF).status_code == 409
        assert capsys.readouterr().out == "Refunding 30 euros to ann for order 7.\n"

        assert list(page["memory_of"]("ann").list().values()) == ["Lives in Oslo."]
        assert client.delete("/me", headers=ANN).status_code == 204
    assert page["thread_of"]("ann").get_messages() == []
    assert page["memory_of"]("ann").list() == {}
