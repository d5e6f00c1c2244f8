"""Compiled requests for Chat Completions, where the client's CPU can bound a job.

pydantic-ai writes a request once, with markers for the texts that change, and later calls splice theirs in.
A plain reply is read here. Any other is replayed to pydantic-ai, with no second request.
"""
