"""Trains the Fribourg study's methods for border points on a canton's scans."""
