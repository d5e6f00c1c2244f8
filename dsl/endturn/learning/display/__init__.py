"""A `Report` for people to read: as text, and in a notebook as HTML with pictures."""
