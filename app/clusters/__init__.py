"""Clusters, their profiles, and each member's connection to them."""
