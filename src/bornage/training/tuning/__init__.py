"""Fine-tunes the shipped models on a user's own scans and their truth."""
