"""Adaptation operators, retrieval, prompts and reply reading."""
