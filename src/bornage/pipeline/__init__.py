"""Takes scans through every stage, from the checks before the work to the files that are delivered."""
