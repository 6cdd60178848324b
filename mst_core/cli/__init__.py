"""The `mst` command. It translates arguments and prints; the work is done elsewhere."""
