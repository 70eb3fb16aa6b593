# What comes from conda-forge: PyPI's torch is a CUDA build of several gigabytes. The rest is in pyproject.toml.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.13
  - torchvision
