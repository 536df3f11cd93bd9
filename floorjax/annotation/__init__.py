"""Behavioural events: mining, pre-labels, review and scoring against what people confirmed."""
