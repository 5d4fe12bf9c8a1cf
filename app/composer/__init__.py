"""The form in which a job is put together."""
