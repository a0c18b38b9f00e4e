"""The commands that help to set a site up."""
