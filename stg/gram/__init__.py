"""GRAM (Know-Show, arXiv:2512.05513) as a plug-in to the local engine."""
