import numpy as np
from numpy.typing import NDArray

def running_means(
    table: NDArray[np.float32], positions: NDArray[np.intp], rate: float
) -> NDArray[np.float32]: ...
