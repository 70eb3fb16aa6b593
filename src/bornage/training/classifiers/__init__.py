"""Fits the small classifiers of vectorization to generated plans that went through the pipeline."""
