"""The site file: cameras, and the links between them."""

from resight.site.camera import Camera
from resight.site.link import Link
from resight.site.site import Site, read_site

__all__ = ["Camera", "Link", "Site", "read_site"]
