"""Errors, atomic writes, file locks, hashes and typed settings."""
