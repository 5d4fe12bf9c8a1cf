"""Keeping the stored jobs in step with the scheduler."""
