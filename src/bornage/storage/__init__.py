"""Keeps traced sheets on disk, so that a job resumes and holds one graph at a time, and a result can grow."""

from bornage.storage.archive import Archive, Kept
from bornage.storage.codec import decode, encode

__all__ = ["Archive", "Kept", "decode", "encode"]
