"""Places a scan's pixels on the map."""
