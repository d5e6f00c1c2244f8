"""Runs native code safely, for the embedded model and the sentence encoder."""

import os

# onnxruntime reports usage unless told not to before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
