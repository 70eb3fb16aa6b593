"""Trains the networks that read plans."""
