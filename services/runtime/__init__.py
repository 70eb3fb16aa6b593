"""What the six services share."""
