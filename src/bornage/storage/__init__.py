"""The result file: the causes of its layers, the layers themselves, and the reading of older formats."""

from bornage.storage.codec import decode, encode

__all__ = ["decode", "encode"]
