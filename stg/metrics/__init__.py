"""Scoring protocols and confidence intervals."""
