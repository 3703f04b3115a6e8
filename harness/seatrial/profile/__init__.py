"""What describes an operator: `Profile`, its capabilities, the `State` that it reads, and their validation."""
