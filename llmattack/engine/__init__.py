"""Runs searches against models: batching, budgets, caches, confirmation and Ray."""
