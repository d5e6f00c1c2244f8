"""From a request to the model's prompt, and from its tokens to a reply."""
