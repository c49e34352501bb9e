"""Validated settings, the result store and the runner."""
