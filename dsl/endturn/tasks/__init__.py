"""`Task`, its inputs and prompt, and the EndTurn tools that finish it."""
