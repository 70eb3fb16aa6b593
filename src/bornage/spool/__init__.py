"""Keeps traced sheets on disk, so that a job resumes and holds one graph at a time."""

from bornage.spool.codec import decode, encode
from bornage.spool.folder import Spool

__all__ = ["Spool", "decode", "encode"]
