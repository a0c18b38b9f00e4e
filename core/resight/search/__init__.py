"""Finding a vehicle among many stored reports: a shortlist by signature, and then the scorer."""
