# What comes from conda-forge: PyPI has no detectron2, and its torch is a CUDA build of several gigabytes.
# The rest is in pyproject.toml.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.10
  - torchvision
  - detectron2=0.6=cpu*
