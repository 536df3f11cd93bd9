"""Thin launchers: parse flags, call the library, print."""
