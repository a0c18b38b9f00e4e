"""From video to one report per passing vehicle (sections 7.1 and 7.3)."""
