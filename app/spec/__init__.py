"""What a job asks for, as pure values, and the body of its script."""
