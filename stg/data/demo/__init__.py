"""Seeded synthetic stand-ins for both benchmarks, in their real on-disk layouts."""
