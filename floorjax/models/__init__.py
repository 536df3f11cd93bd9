"""Networks, as pure functions on arrays."""
