"""The practice newsroom: made-up sites on loopback, for a first run that touches no real one."""
