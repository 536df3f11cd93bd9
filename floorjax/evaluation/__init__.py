"""From saved predictions to metrics, intervals and verdicts."""
