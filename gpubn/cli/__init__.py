"""The `gpubn` command: parse, call, write. One module per command, each importing its job only when run."""
