"""An S3 server for one test."""
