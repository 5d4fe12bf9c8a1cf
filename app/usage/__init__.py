"""Who used what: reports for members and their supervisors."""
