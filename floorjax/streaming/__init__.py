"""Live forecasts from a frozen run."""
