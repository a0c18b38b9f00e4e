"""The roles that work through reports: builder and matcher."""
