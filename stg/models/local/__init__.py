"""The local transformers engine. Importing any module here imports torch."""
