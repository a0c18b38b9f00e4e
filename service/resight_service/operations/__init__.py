"""What the service does with its stored data, whichever role asks for it."""
