"""Which runs a question needs, what is compared, and the report that answers it."""
