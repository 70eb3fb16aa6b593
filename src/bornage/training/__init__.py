"""Trains the networks on generated plans. Needs the `train` extra."""
