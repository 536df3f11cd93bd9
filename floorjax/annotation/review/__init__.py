"""The app in which people label items, and the report on their work."""
