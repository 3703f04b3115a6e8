"""Packs the pure-Python drivers into a zip that fits in a ConfigMap."""

import functools
import io
import zipfile
from importlib import metadata

_DISTRIBUTIONS = {"postgres": ("pg8000", "scramp", "asn1crypto", "python-dateutil", "six"), "mysql": ("pymysql",)}


@functools.cache
def drivers_zip(protocol: str) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in _DISTRIBUTIONS[protocol]:
            for file in metadata.files(name) or ():
                # The drivers read their own version from METADATA.
                if file.suffix == ".py" or file.name == "METADATA":
                    archive.writestr(str(file), file.read_binary())
    return content.getvalue()
