# cython: cdivision=True
"""Running means down the columns of a table, as the hybrid keeps them."""

import numpy as np


def running_means(const float[:, ::1] table, const Py_ssize_t[::1] positions, float rate):
    """`positions` counts each row from the last restart; the first few rows after one are averaged evenly."""
    if len(positions) != len(table):
        raise ValueError("Give one position per row.")
    result = np.empty_like(table)
    cdef float[:, ::1] means = result
    cdef Py_ssize_t row, column, n_columns = table.shape[1]
    cdef float gain
    cdef const float *values
    cdef const float *before
    cdef float *after
    with nogil:
        for row in range(table.shape[0]):
            values, after = &table[row, 0], &means[row, 0]
            before = values
            if row > 0 and positions[row] > 0:
                before = &means[row - 1, 0]
            gain = max(<float>1 / (positions[row] + 1), rate)
            for column in range(n_columns):
                after[column] = before[column] + gain * (values[column] - before[column])
    return result
