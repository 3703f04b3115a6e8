"""The client of the API server: credentials, single requests and streams."""
