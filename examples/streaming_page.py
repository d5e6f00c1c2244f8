"""A web page that shows a record while the model is still filling it in.

Run it with `uvicorn streaming_page:app`, after `pip install fastapi uvicorn`.
"""

import json
import logging
from collections.abc import AsyncIterator
from typing import Literal

from fastapi import FastAPI
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import BaseModel

from endturn import TaskFailed, events, task

PAGE = """<!doctype html>
<title>Triage</title>
<form>
  <input name="ticket" size="80" value="I was charged twice for order 1042."> <button>Triage</button>
</form>
<dl></dl><p></p>
<script>
document.querySelector("form").onsubmit = (submit) => {
  submit.preventDefault();
  const source = new EventSource("/triage?" + new URLSearchParams(new FormData(submit.target)));
  source.onerror = () => source.close();  // or the browser would ask, and pay, again
  source.onmessage = (message) => {
    const { state, record } = JSON.parse(message.data);
    // textContent, since the model's words must never become markup
    const cell = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });
    const cells = Object.entries(record ?? {}).flatMap(([key, text]) => [cell("dt", key), cell("dd", text)]);
    document.querySelector("dl").replaceChildren(...cells);
    document.querySelector("p").textContent = state;
    if (state !== "writing") source.close();
  };
};
</script>
"""

app = FastAPI()


class Triage(BaseModel):
    team: Literal["billing", "delivery", "technical problem"]
    summary: str
    reply: str


@task
async def triage(ticket: str) -> Triage:
    """Choose the team for this ticket, summarise it, and draft a short reply."""
    ...


def message(state: str, record: object = None) -> str:
    return f"data: {json.dumps({'state': state, 'record': record})}\n\n"


async def messages(ticket: str) -> AsyncIterator[str]:
    """The record as it grows, and then the validated one."""
    call = triage.task(ticket)
    try:
        async for event in call.stream_async():
            if isinstance(event, events.PartialResultEvent):
                yield message("writing", event.value)
    except TaskFailed as error:
        logging.getLogger("triage").warning("%s", error)
        yield message("failed")
    else:
        yield message("done", call.result.model_dump())


@app.get("/")
def page() -> HTMLResponse:
    return HTMLResponse(PAGE)


@app.get("/triage")
def stream(ticket: str) -> StreamingResponse:
    return StreamingResponse(messages(ticket), media_type="text/event-stream")
