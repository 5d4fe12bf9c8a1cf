"""Submitting jobs and tracking what becomes of them."""
