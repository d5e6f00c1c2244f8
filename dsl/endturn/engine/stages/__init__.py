"""The steps that may answer a task before the turn loop does."""
