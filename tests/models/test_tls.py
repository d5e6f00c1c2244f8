"""Certificates are checked, on the usual path and the compiled one."""

import shutil
import ssl
import subprocess

import pytest

from endturn import TaskFailed, task
from tests.mock_openai import MockOpenAI

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")


@task(model="openai-chat:mock", model_settings={"max_retries": 0})
def same(text: str) -> str: ...


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """That of a server on loopback, which is the default model's."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    with MockOpenAI(tls=tls).running() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        yield certificate


def test_an_unknown_certificate_is_refused(certificate):
    with pytest.raises(TaskFailed, match="CERTIFICATE_VERIFY_FAILED"):
        same("x")


def test_a_certificate_in_the_trust_store_is_accepted(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert [same(f"ECHO:{number}") for number in range(5)] == list("01234")
