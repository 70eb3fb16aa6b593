"""Chooses among the readings of each label, and groups faces into numbered parcels."""
