"""The accuracy benchmark: how often endturn and its peers get the right answer from a real model."""
