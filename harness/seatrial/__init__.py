"""End-to-end tests for Kubernetes database operators. Only the names in `__init__.pyi` are public.

They load on first use, so that a pytest run which uses none of them imports no client.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
