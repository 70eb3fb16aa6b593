"""Stores a result's layers and their causes in one file, and reads the older formats."""

from bornage.storage.codec import decode, encode

__all__ = ["decode", "encode"]
