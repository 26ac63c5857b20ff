"""Passes over a run folder that never need the victim: summaries, statistics, scores, reports and exports."""
