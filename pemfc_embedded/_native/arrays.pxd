"""Read NumPy arrays and lists without the cost of a memoryview or of a conversion."""

cimport numpy as cnp
from cpython.float cimport PyFloat_Check


cdef inline float *floats(array) noexcept:
    return NULL if array is None else <float *>cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline cnp.ndarray new_floats(cnp.npy_intp n):
    return cnp.PyArray_EMPTY(1, &n, cnp.NPY_FLOAT32, 0)


cdef inline bint is_readable(values, int ndim, Py_ssize_t n_columns) noexcept:
    """Whether `gather` can read this as it is."""
    if not cnp.PyArray_CheckExact(values):
        return False
    cdef int dtype = cnp.PyArray_TYPE(<cnp.ndarray>values)
    return (
        cnp.PyArray_NDIM(<cnp.ndarray>values) == ndim
        and cnp.PyArray_DIM(<cnp.ndarray>values, ndim - 1) == n_columns
        and (dtype == cnp.NPY_FLOAT64 or dtype == cnp.NPY_FLOAT32)
        and cnp.PyArray_ISBEHAVED_RO(<cnp.ndarray>values)
    )


cdef inline bint is_row_of_floats(list values, Py_ssize_t n_columns) noexcept:
    for value in values:
        if not PyFloat_Check(value):
            return False
    return len(values) == n_columns


cdef inline void gather(float *to, const char *row, Py_ssize_t n, ssize_t stride, bint wide) noexcept nogil:
    """Copy n strided floats, or doubles if `wide`."""
    cdef Py_ssize_t i
    if wide:
        for i in range(n):
            to[i] = <float>(<const double *>(row + i * stride))[0]
    else:
        for i in range(n):
            to[i] = (<const float *>(row + i * stride))[0]
