"""The handles that a profile's methods and a user's fault receive. Their classes are in a higher layer.

They are not protocols: a type checker would then refuse every override that is annotated with the real class.
"""

from typing import Any, TypeAlias

Bucket: TypeAlias = Any
Cluster: TypeAlias = Any
Database: TypeAlias = Any
