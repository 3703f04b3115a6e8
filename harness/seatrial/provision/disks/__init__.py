"""The storage class of kind clusters: each volume is a file system of its own, on a loop device."""
