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

# A few minutes of one core. SetFit's default, every pair of examples, would take many hours.
STEPS = 200

job = json.load(sys.stdin)
texts, labels = zip(*job["examples"], strict=True)
with redirect_stdout(sys.stderr), tempfile.TemporaryDirectory() as folder:
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    settings = TrainingArguments(
        output_dir=folder, num_iterations=20, max_steps=STEPS, save_strategy="no", report_to="none"
    )
    started = time.process_time()
    Trainer(model, settings, Dataset.from_dict({"text": texts, "label": labels})).train()
    seconds = time.process_time() - started
    found = [str(label) for label in model.predict(job["texts"])]
json.dump({"labels": found, "seconds": seconds}, sys.stdout)
