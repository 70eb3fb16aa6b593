"""The QGIS plugin. It is a shell around the command `bornage`, and never imports the library."""

from typing import Any


def classFactory(iface: Any) -> object:
    """Return the plugin. QGIS calls this, and `qgis_process` does so with no interface."""
    from .plugin import Plugin

    return Plugin(iface)
