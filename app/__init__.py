"""Batchdeck: a lab's own portal for cluster jobs."""
