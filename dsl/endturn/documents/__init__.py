"""Working with texts that are too long for one call."""
