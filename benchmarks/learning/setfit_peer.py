"""SetFit on the same encoder. It runs in an environment of its own, which has `setfit` and no endturn.

It reads {"examples": [[text, label], ...], "texts": [...]} and writes {"labels": [...], "seconds": ...}.
"""

import json
import sys
import tempfile
import time
from contextlib import redirect_stdout

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

# The SetFit paper's setting. Its default, every pair of examples, would take hours on a CPU.
PAIRS_PER_EXAMPLE = 20

job = json.load(sys.stdin)
texts, labels = zip(*job["examples"], strict=True)
with redirect_stdout(sys.stderr), tempfile.TemporaryDirectory() as folder:
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    settings = TrainingArguments(
        output_dir=folder, num_iterations=PAIRS_PER_EXAMPLE, save_strategy="no", report_to="none"
    )
    started = time.process_time()
    Trainer(model, settings, Dataset.from_dict({"text": texts, "label": labels})).train()
    seconds = time.process_time() - started
    found = [str(label) for label in model.predict(job["texts"])]
json.dump({"labels": found, "seconds": seconds}, sys.stdout)
