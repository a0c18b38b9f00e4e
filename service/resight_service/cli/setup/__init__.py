"""Helping someone to set a site up."""
