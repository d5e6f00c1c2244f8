"""The example notebook, under a real Jupyter kernel and a small real model."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "label_table.ipynb"


class Client(NotebookClient):
    """It also keeps each frame of a display, where the notebook keeps only the last."""

    def process_message(self, msg, cell, cell_index):
        if msg["msg_type"] == "update_display_data":
            self.frames.append(msg["content"]["data"])
        return super().process_message(msg, cell, cell_index)


@pytest.mark.slow
def test_it_shows_progress_a_labelled_table_and_a_report_with_pictures(monkeypatch, tmp_path):
    monkeypatch.setenv("ENDTURN_MODEL", "local:HuggingFaceTB/SmolLM2-135M-Instruct")
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    client = Client(notebook, timeout=500, resources={"metadata": {"path": tmp_path}})
    client.frames = []
    client.execute()
    nbformat.write(notebook, tmp_path / "ran.ipynb")

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    table, report, _ = (each.data["text/html"] for each in outputs if each.output_type == "execute_result")
    assert "team_confidence" in table
    assert table.count("is missing") == 1
    assert report.count("<svg") == 2

    assert any(
        "team.map_frame" in frame["text/plain"] and "/16" in frame["text/html"] for frame in client.frames
    )
    bars = [each.data["text/plain"] for each in outputs if each.output_type == "display_data"]
    assert set(bars) == {""}
    assert [each.text for each in outputs if each.output_type == "stream"] == []
