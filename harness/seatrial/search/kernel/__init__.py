"""What every search shares: draw a trial, play it, confirm and shrink a failure, remember, and print a replay."""
