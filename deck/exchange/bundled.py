"""The scenes that ship with deck."""

import os

_PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))


def bundled_scenes() -> dict[str, str]:
    """Paths by bare name. A wheel holds them inside the package, and a checkout beside it."""
    inside, beside = os.path.join(_PACKAGE, "scenes"), os.path.join(os.path.dirname(_PACKAGE), "scenes")
    folder = inside if os.path.isdir(inside) else beside
    names = sorted(name for name in os.listdir(folder) if name.endswith(".json"))
    return {name.removesuffix(".json"): os.path.join(folder, name) for name in names}
