"""The model's files: finding, downloading and converting them."""
