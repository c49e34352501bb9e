"""Model conventions, the local engine and the endpoint back ends."""
