"""The sentence encoder, as pydantic-ai sees it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pydantic_ai.embeddings import EmbeddingModel, EmbeddingResult, EmbeddingSettings
from pydantic_ai.embeddings.result import EmbedInputType

from endturn.embeddings.files import ENCODER
from endturn.errors import SetupError
from endturn.sync import in_thread

# A cancelled call stops after this many texts.
_TEXTS_PER_STEP = 512


class LocalEmbeddingModel(EmbeddingModel):
    """A small English sentence encoder that runs in this process.

    It makes no request, so `ALLOW_MODEL_REQUESTS` does not block it, and it reports no usage.
    """

    @property
    def model_name(self) -> str:
        return ENCODER

    @property
    def system(self) -> str:
        return "local"

    async def embed(
        self,
        inputs: str | Sequence[str],
        *,
        input_type: EmbedInputType,
        settings: EmbeddingSettings | None = None,
    ) -> EmbeddingResult:
        texts, _ = self.prepare_embed(inputs, settings)
        vectors: list[list[float]] = []
        for start in range(0, len(texts), _TEXTS_PER_STEP):
            vectors += await in_thread(partial(_encode, texts[start : start + _TEXTS_PER_STEP]))
        return EmbeddingResult(
            vectors, inputs=texts, input_type=input_type, model_name=ENCODER, provider_name=self.system
        )


def _encode(texts: Sequence[str]) -> list[list[float]]:
    try:
        # Imported off the event loop, which would otherwise wait for the native libraries.
        from endturn.embeddings.encoder import sentence_encoder

        encoder = sentence_encoder()
    except ImportError as error:
        raise SetupError(
            f"The local embedder cannot start ({error}): install endturn's `learn` or `local` extra."
        ) from error
    vectors: list[list[float]] = encoder.encode(texts).tolist()
    return vectors
