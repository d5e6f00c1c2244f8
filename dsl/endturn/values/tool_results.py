"""What a tool returned, as the data that a model is sent."""

from __future__ import annotations

from endturn.values.declared import Declared
from endturn.values.encoder import Encoder
from endturn.values.walk import is_media


def tool_result_data(result: object, declared: Declared) -> object:
    """JSON data, or a list of that and its attachments. `ValueError` if the result cannot be sent."""
    if is_media(result):
        return result
    encoder = Encoder(is_tool_result=True)
    encoded = encoder.encode(result, declared)
    encoder.dumper.to_json(encoded)  # a lone surrogate, as in a file name that is not UTF-8, fails only here
    data = encoder.dumper.to_data(encoded)
    return [data, *encoder.attachments] if encoder.attachments else data
