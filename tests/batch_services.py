"""A loopback server with the batch services of OpenAI, Anthropic and the Gemini API.

It follows their documented rules: results come in no order, and an expired Gemini job has none.
Each request is answered with the capitals of its `text` argument.
"""

import json
import re
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODELS = {
    "openai": "openai:gpt-6.1-sol",
    "anthropic": "anthropic:claude-sonnet-4-6",
    "google": "google:gemini-3.8-flash",
}
_TEXT = re.compile(r'<context>\{\\"text\\":\\"([^\\]*)')
_TIME = "2027-01-01T00:00:00Z"


@dataclass
class Job:
    id: str
    model: str
    texts: dict[str, str]
    """By custom id."""
    bodies: list[str]
    fate: str
    input_file: str = ""


class BatchServices:
    def __init__(self):
        self.jobs = {}
        self.files = {}
        self.fates = []
        """What becomes of the next jobs: "expired" (half done, where that is possible) or "failed"."""
        self.replies = {}
        """By text, what its next requests get: "invalid", "overloaded" or "bad request"."""
        self.answers = {}
        """By text, the results of its next requests, in place of its capitals."""
        self.paid = Counter()
        self.on_step = lambda step: None
        """Called with "create", "poll" or "download". It may return a status to answer with instead."""
        self.holding = False
        self._lines = {}

    def environment(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"], "test-key"),
        }

    @contextmanager
    def running(self):
        with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
            server.services, self.url = self, f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            yield self
            server.shutdown()

    def answer(self, method, path, body):
        """A JSON value or bytes, and any headers."""
        for wanted, pattern, step, handler in _ROUTES:
            if method == wanted and (found := re.fullmatch(pattern, path)):
                if status := step and self.on_step(step):
                    return status, {"error": {"message": "Refused by the test.", "code": status}}, {}
                try:
                    reply = handler(self, *found.groups(), body)
                except KeyError:
                    break
                return 200, *(reply if isinstance(reply, tuple) else (reply, {}))
        return 404, {"error": {"message": f"Nothing is at {path}.", "code": 404}}, {}

    def _create(self, model, requests, line_for, input_file=""):
        assert len(dict(requests)) == len(requests), "custom ids must be unique"
        texts = {key: _TEXT.findall(json.dumps(body))[-1] for key, body in requests}
        fate = self.fates.pop(0) if self.fates else "completed"
        job = Job(
            f"job{len(self._lines)}",
            model,
            texts,
            [json.dumps(body) for _, body in requests],
            fate,
            input_file,
        )
        self.jobs[job.id] = job
        done = {"completed": len(texts), "expired": len(texts) // 2, "failed": 0}[fate]
        if fate == "expired" and line_for is _google_line:
            done = 0
        lines = []
        for position, (key, text) in enumerate(texts.items()):
            action = (self.replies.get(text) or ["ok"]).pop(0) if position < done else "expired"
            self.paid[text] += action in ("ok", "invalid")
            result = (self.answers.get(text) or [text.upper()]).pop(0)
            lines.append(line_for(key, action, {"result": result if action == "ok" else None}, model))
        self._lines[job.id] = b"\n".join(json.dumps(line).encode() for line in reversed(lines))
        return job

    def _store(self, content):
        name = f"file{len(self.files)}"
        self.files[name] = content
        return name

    def _delete(self, name, body):
        self.files[name] = b""
        return {"id": name, "object": "file", "deleted": True}

    def _download(self, name, body):
        return self._lines[name] if name in self.jobs else self.files[name]

    def _uploaded(self, name, id_key, body_key):
        lines = [json.loads(line) for line in self.files[name].splitlines()]
        return [(line[id_key], line[body_key]) for line in lines]

    # OpenAI

    def _openai_upload(self, body):
        name = self._store(b"\n".join(line for line in body.splitlines() if line.startswith(b"{")))
        about = {"bytes": len(body), "created_at": 0, "filename": "batch.jsonl", "status": "processed"}
        return {"id": name, "object": "file", "purpose": "batch", **about}

    def _openai_create(self, body):
        name = json.loads(body)["input_file_id"]
        requests = self._uploaded(name, "custom_id", "body")
        job = self._create(requests[0][1]["model"], requests, _openai_line, name)
        return _openai_batch(job, "validating")

    def _openai_poll(self, job_id, body):
        job = self.jobs[job_id]
        return _openai_batch(job, "in_progress" if self.holding else job.fate)

    # Anthropic

    def _anthropic_create(self, body):
        requests = [(each["custom_id"], each["params"]) for each in json.loads(body)["requests"]]
        return self._anthropic_batch(self._create(requests[0][1]["model"], requests, _anthropic_line), False)

    def _anthropic_poll(self, job_id, body):
        return self._anthropic_batch(self.jobs[job_id], not self.holding)

    def _anthropic_batch(self, job, has_ended):
        counts = dict.fromkeys(["processing", "succeeded", "errored", "canceled", "expired"], 0)
        return {
            "id": job.id,
            "type": "message_batch",
            "processing_status": "ended" if has_ended else "in_progress",
            "request_counts": counts | {"succeeded" if has_ended else "processing": len(job.texts)},
            "created_at": _TIME,
            "expires_at": _TIME,
            "results_url": f"{self.url}/v1/messages/batches/{job.id}/results" if has_ended else None,
        }

    # Gemini

    def _google_start_upload(self, body):
        return {}, {
            "X-Goog-Upload-URL": f"{self.url}/upload/{self._store(b'')}",
            "X-Goog-Upload-Status": "active",
        }

    def _google_upload(self, name, body):
        self.files[name] += body
        return {"file": {"name": f"files/{name}"}}, {"X-Goog-Upload-Status": "final"}

    def _google_create(self, model, body):
        name = json.loads(body)["batch"]["inputConfig"]["fileName"].removeprefix("files/")
        return _google_batch(
            self._create(model, self._uploaded(name, "key", "request"), _google_line), "PENDING"
        )

    def _google_poll(self, job_id, body):
        job = self.jobs[job_id]
        return _google_batch(
            job, "RUNNING" if self.holding else job.fate.upper().replace("COMPLETED", "SUCCEEDED")
        )


def _openai_batch(job, status):
    batch = {
        "id": job.id,
        "object": "batch",
        "status": status,
        "input_file_id": job.input_file,
        "created_at": 0,
    }
    if status == "failed":
        batch["errors"] = {"data": [{"code": "invalid_request", "message": "The job is no good."}]}
    elif status in ("completed", "expired"):
        batch["output_file_id"] = job.id
    return batch | {"completion_window": "24h", "endpoint": "/v1/responses"}


def _openai_line(key, action, arguments, model):
    if action == "expired":
        return {"custom_id": key, "error": {"code": "batch_expired", "message": "It expired."}}
    if action in _STATUSES:
        return {
            "custom_id": key,
            "response": {"status_code": _STATUSES[action], "body": {"error": {"message": action}}},
        }
    call = {"type": "function_call", "call_id": "call_1", "name": _TOOL, "arguments": json.dumps(arguments)}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    body = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1798761600,
        "model": model,
        "status": "completed",
    }
    body |= {"output": [call], "parallel_tool_calls": True, "tool_choice": "required", "tools": []}
    body["usage"] = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110, **details}
    return {"custom_id": key, "response": {"status_code": 200, "body": body}}


def _anthropic_line(key, action, arguments, model):
    if action == "expired":
        return {"custom_id": key, "result": {"type": "expired"}}
    if action in _STATUSES:
        error = {
            "type": "overloaded_error" if action == "overloaded" else "invalid_request_error",
            "message": action,
        }
        return {"custom_id": key, "result": {"type": "errored", "error": {"type": "error", "error": error}}}
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": model,
        "stop_reason": "tool_use",
    }
    message["content"] = [{"type": "tool_use", "id": "toolu_1", "name": _TOOL, "input": arguments}]
    message["usage"] = {"input_tokens": 100, "output_tokens": 10}
    return {"custom_id": key, "result": {"type": "succeeded", "message": message}}


def _google_batch(job, state):
    metadata = {"state": f"BATCH_STATE_{state}", "model": f"models/{job.model}", "createTime": _TIME}
    if state == "SUCCEEDED":
        metadata["output"] = {"responsesFile": f"files/{job.id}"}
    return {"name": f"batches/{job.id}", "metadata": metadata}


def _google_line(key, action, arguments, model):
    if action in _STATUSES:
        return {"key": key, "error": {"code": 14 if action == "overloaded" else 3, "message": action}}
    content = {"role": "model", "parts": [{"functionCall": {"name": _TOOL, "args": arguments}}]}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    candidates = [{"content": content, "finishReason": "STOP"}]
    return {"key": key, "response": {"candidates": candidates, "usageMetadata": usage, "modelVersion": model}}


_TOOL = "MarkTaskSuccessful"
_STATUSES = {"overloaded": 503, "bad request": 400}
_ROUTES = [
    ("POST", "/v1/files", None, BatchServices._openai_upload),
    ("POST", "/v1/batches", "create", BatchServices._openai_create),
    ("GET", r"/v1/batches/(\w+)", "poll", BatchServices._openai_poll),
    ("GET", r"/v1/files/(\w+)/content", "download", BatchServices._download),
    ("DELETE", r"/v1(?:beta)?/files/(\w+)", None, BatchServices._delete),
    ("POST", "/v1/messages/batches", "create", BatchServices._anthropic_create),
    ("GET", r"/v1/messages/batches/(\w+)", "poll", BatchServices._anthropic_poll),
    ("GET", r"/v1/messages/batches/(\w+)/results", "download", BatchServices._download),
    ("POST", "/upload/v1beta/files", None, BatchServices._google_start_upload),
    ("POST", r"/upload/(\w+)", None, BatchServices._google_upload),
    ("POST", r"/v1beta/models/([\w.-]+):batchGenerateContent", "create", BatchServices._google_create),
    ("GET", r"/v1beta/batches/(\w+)", "poll", BatchServices._google_poll),
    ("GET", r"(?:/download)?/v1beta/files/(\w+):download", "download", BatchServices._download),
]


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply, headers = self.server.services.answer(self.command, self.path.partition("?")[0], body)
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        kind = "application/binary" if isinstance(reply, bytes) else "application/json"
        for name, value in {"Content-Type": kind, "Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # tests kill the client
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_DELETE = _answer

    def log_message(self, *_):
        pass
