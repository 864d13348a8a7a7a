"""The CuPy back end: launchers for the sources in `gpubn.kernels`."""
