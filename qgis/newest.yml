# The newest QGIS, in which `make plugin-newest` runs the plugin's tests.
channels:
  - conda-forge
dependencies:
  - qgis
