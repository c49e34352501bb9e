"""Figures, overlays and widgets."""
