"""Rewriting an EndTurn tool's schema into a provider's dialect once, not in every request."""

from __future__ import annotations

from dataclasses import replace

from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

_MOST_KEPT = 256


def remember_rewrites(model: Model) -> None:
    """Only for models that endturn made, since it changes the instance.

    For a result with 200 fields, the rewrite is two thirds of a call's CPU.
    """
    rewrite = model.customize_request_parameters
    # An offer passes the same list each time. Keeping that list keeps its id from being used again.
    known: dict[int, tuple[list[ToolDefinition], list[ToolDefinition]]] = {}

    def customize(parameters: ModelRequestParameters) -> ModelRequestParameters:
        offered = parameters.output_tools
        if (found := known.get(id(offered))) is None:
            rewritten = rewrite(parameters)
            if len(known) >= _MOST_KEPT:
                del known[next(iter(known))]
            known[id(offered)] = offered, rewritten.output_tools
            return rewritten
        if parameters.function_tools or parameters.output_object:
            parameters = rewrite(replace(parameters, output_tools=[]))
        return replace(parameters, output_tools=found[1])

    vars(model)["customize_request_parameters"] = customize
