"""Traffic statistics from matched reports: journeys, travel times, volumes, and origins and destinations."""
