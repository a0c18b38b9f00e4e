"""Each link's first version, from the site file and the files that it names."""

from resight.appearance.cascade.model import load_model
from resight.appearance.keypoints.file import load_descriptors
from resight.association.link_version import LinkVersion
from resight.site import Site
from resight.site.link import LinkKey


def load_versions(site: Site) -> dict[LinkKey, LinkVersion]:
    models = {path: load_model(path) for path in {link.model for link in site.links}}
    return {
        link.key: LinkVersion(
            models[link.model],
            link.bound_s,
            link.usual_travel_time_s,
            link.min_probability,
            load_descriptors(link.descriptors, models[link.model]) if link.descriptors else None,
        )
        for link in site.links
    }
