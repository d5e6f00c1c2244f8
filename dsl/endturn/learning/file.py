"""The file of a trained classifier: a ZIP archive of one JSON document and some NumPy arrays."""

from __future__ import annotations

import json
import math
import os
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from endturn.errors import SetupError
from endturn.learning.classifier import Floats
from endturn.learning.classifier.features import SPELLING_DIMENSIONS, Projection
from endturn.learning.classifier.heads import Calibration
from endturn.learning.classifier.model import Classifier
from endturn.learning.classifier.ridge import Ridge
from endturn.learning.fields import Columns
from endturn.learning.rows import TextSource
from endturn.learning.trained import KnownRow, Purpose, Trained
from endturn.results.result_type import explain
from endturn.text import one_line

FilePath: TypeAlias = "str | os.PathLike[str]"

FORMAT_VERSION = 1

_DOCUMENT = "endturn.json"
_ARRAYS = ("mean", "axes", "landmarks", "weights", "validation", "embeddings")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, MemoryError)


class _Document(BaseModel):
    """All but the arrays. Its named tuples are JSON lists, so the order of their fields is format too."""

    format_version: int
    method: Literal["learn", "distill"]
    purpose: Purpose
    source: TextSource
    spelling_share: float = Field(ge=0, le=1)
    calibrations: list[Calibration]
    max_error: float | None
    threshold: float | None
    """`None` for infinity, which JSON lacks."""
    warnings: list[str]
    rows: list[KnownRow]


def write(trained: Trained, path: FilePath) -> None:
    """Write the file. One that is already there is replaced only by a whole new one."""
    ridge = trained.classifier.ridge
    arrays = (*ridge.projection, ridge.landmarks, ridge.weights, trained.validation, trained.embeddings)
    document = _Document(
        format_version=FORMAT_VERSION,
        method=trained.method,
        purpose=trained.purpose,
        source=trained.source,
        spelling_share=trained.spelling_share,
        calibrations=list(trained.classifier.calibrations),
        max_error=trained.max_error,
        threshold=None if trained.threshold == math.inf else trained.threshold,
        warnings=list(trained.warnings),
        rows=list(trained.rows),
    )
    target = Path(path).expanduser().resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with zipfile.ZipFile(partial, "x") as archive:
            archive.writestr(_DOCUMENT, json.dumps(document.model_dump()), zipfile.ZIP_DEFLATED)
            for name, array in zip(_ARRAYS, arrays, strict=True):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, array, allow_pickle=False)
        partial.replace(target)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        partial.unlink(missing_ok=True)


def read(path: FilePath) -> Trained:
    """The file's classifier, or `SetupError`. Nothing in the file is run."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            document = _read_document(archive, path)
            return _assemble(document, {name: _read_array(archive, name) for name in _ARRAYS})
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        reason = explain(error, "") if isinstance(error, ValidationError) else str(error)
        raise SetupError(
            f"{path} is damaged, or was not written by save ({one_line(reason, 200)}). Save it again."
        ) from error


def _read_document(archive: zipfile.ZipFile, path: FilePath) -> _Document:
    document = json.loads(archive.read(_DOCUMENT))
    match document:
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise SetupError(
                f"{path} has format version {version}, which is newer than this endturn reads "
                f"({FORMAT_VERSION}). Upgrade endturn."
            )
    return _Document.model_validate(document)


def _read_array(archive: zipfile.ZipFile, name: str) -> Floats:
    with archive.open(f"{name}.npy") as entry:
        array = np.lib.format.read_array(entry, allow_pickle=False)
        entry.read()  # the checksum is compared only at the end
    if array.dtype.kind != "f" or not array.ndim or not np.isfinite(array).all():
        raise ValueError(f"its {name} are no array of finite numbers")
    return array


def _assemble(document: _Document, arrays: Mapping[str, Floats]) -> Trained:
    columns = Columns(document.purpose.fields)
    features, landmarks = len(arrays["mean"]), len(arrays["landmarks"])
    shapes = {
        "mean": (features,),
        "axes": (len(arrays["axes"]), features),
        "landmarks": (landmarks, features),
        "weights": (landmarks, len(columns.labels)),
        "validation": (min(len(arrays["validation"]), len(document.rows)), len(columns.labels)),
        "embeddings": (len(arrays["embeddings"]) and len(document.rows), features - SPELLING_DIMENSIONS),
    }
    for name, shape in shapes.items():
        if arrays[name].shape != shape:
            raise ValueError(f"its {name} have the shape {arrays[name].shape}, not {shape}")
    if len(document.calibrations) != len(columns.heads):
        raise ValueError("its calibrations do not match its fields")

    ridge = Ridge(Projection(arrays["mean"], arrays["axes"]), arrays["landmarks"], arrays["weights"])
    return Trained(
        method=document.method,
        purpose=document.purpose,
        source=document.source,
        spelling_share=document.spelling_share,
        classifier=Classifier(ridge, columns.heads, document.calibrations),
        max_error=document.max_error,
        threshold=math.inf if document.threshold is None else document.threshold,
        rows=document.rows,
        validation=arrays["validation"],
        embeddings=arrays["embeddings"],
        warnings=document.warnings,
    )
