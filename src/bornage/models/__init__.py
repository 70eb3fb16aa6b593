"""Model folders, and the engine that runs their networks."""
