"""Labels a lab's own footage, in the three modes of AnyGroundBench's pipeline."""
