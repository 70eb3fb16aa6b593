"""Accuracy, time and memory, on real and generated sheets."""
