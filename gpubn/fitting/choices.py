"""The choices that `gpubn fit` and `gpubn.fit` share. Importing this loads nothing heavy."""

from typing import Literal

Distribution = Literal["auto", "discrete", "gaussian"]
