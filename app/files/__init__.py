"""Browsing, carrying and editing a member's files on a cluster, and their quotas."""
