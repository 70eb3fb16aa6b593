"""Judges each parcel, and turns what is likely to be wrong into review items with fixes."""
