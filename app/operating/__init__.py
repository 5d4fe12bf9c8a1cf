"""Looking after an installation: listening safely, backups, the secret, and a check-up."""
