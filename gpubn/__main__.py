"""`python -m gpubn`."""

from gpubn.cli.main import main

main()
