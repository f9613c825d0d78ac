"""Starts the benchmark jobs, attaches to them and measures what that costs."""
