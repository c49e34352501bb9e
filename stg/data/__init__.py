"""Samples, video frames, dataset readers, the demo generator and the audit."""
