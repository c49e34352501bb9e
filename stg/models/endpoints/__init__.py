"""Back ends that answer over HTTP, each through its maker's SDK."""
