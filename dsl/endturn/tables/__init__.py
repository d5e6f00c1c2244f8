"""Data frames as the arguments and results of calls. narwhals loads with the first frame."""
