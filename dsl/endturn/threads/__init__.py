"""What lasts from call to call: history and memory."""
