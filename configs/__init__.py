"""One module per experiment or study, each with `get_config(corpus)`."""
