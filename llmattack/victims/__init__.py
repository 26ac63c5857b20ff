"""Classifiers under test, the defences that wrap them, and their training."""
