"""The search that puts awkward texts into the fields of the resource."""
