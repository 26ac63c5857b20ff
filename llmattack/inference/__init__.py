"""Loading and running torch models. Importing this package imports torch, so callers do it late."""
