"""Benchmarks, their stock baselines, and the random checkpoints that they and the tests use."""
