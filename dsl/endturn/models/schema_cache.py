"""Rewriting the schemas of a task into a provider's dialect once, not in every request."""

from __future__ import annotations

from pydantic_ai.models import Model

from endturn.models.identity_cache import identity_cache


def remember_rewrites(model: Model) -> None:
    """Only for models that endturn made, since it changes the instance.

    For a result with 200 fields, the rewrite is two thirds of a call's CPU.
    """
    vars(model)["customize_request_parameters"] = identity_cache(model.customize_request_parameters)
