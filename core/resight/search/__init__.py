"""Finding a vehicle among many stored reports: a cheap sieve, and then the cascade."""
