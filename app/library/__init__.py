"""What members share: versioned templates, and snapshots of jobs."""
