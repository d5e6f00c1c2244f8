"""Sending requests through a provider's batch service."""
