"""Installing an operator, and swapping its images for local ones."""
