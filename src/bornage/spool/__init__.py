"""Keeps traced sheets on disk, so that a job resumes and holds one graph at a time, and a result can grow."""

from bornage.spool.archive import Archive, Kept
from bornage.spool.codec import decode, encode
from bornage.spool.folder import Spool

__all__ = ["Archive", "Kept", "Spool", "decode", "encode"]
