"""For machines with no registry, or no Docker engine: both are made from Debian and conda-forge packages."""
