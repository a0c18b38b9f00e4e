"""A link's versions, how it learns and follows its travel-time window, and how links are discovered."""
