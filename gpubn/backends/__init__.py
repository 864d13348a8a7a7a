"""Statistical tests in large batches. Only this package imports numba or CuPy, and only once a device is chosen."""
