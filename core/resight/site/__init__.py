"""The site file: cameras, and the links between them."""

from resight.site.camera import Camera
from resight.site.link import Link
from resight.site.site import Site, parse_site, read_site

__all__ = ["Camera", "Link", "Site", "parse_site", "read_site"]
