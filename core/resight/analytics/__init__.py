"""From matches to what operators ask: journeys, travel times, volumes, and origins and destinations."""
