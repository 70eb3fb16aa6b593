"""Reads the tables and vector files that users bring."""
