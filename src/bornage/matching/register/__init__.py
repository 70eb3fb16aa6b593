"""Compares a sheet with the register's areas, and uses them to choose among what the plan shows."""
