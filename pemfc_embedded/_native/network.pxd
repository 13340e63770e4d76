"""pemfc_mlp_model from `Network.native()`, for the bindings of the controller and the committee."""

from libc.stdint cimport uint32_t


cdef extern from * nogil:
    """
    #define PEMFC_PRIVATE
    #include "pemfc_mlp.h"
    """
    ctypedef struct pemfc_mlp_layer:
        uint32_t n_inputs, n_outputs, activation
        const float *weights

    ctypedef struct pemfc_mlp_model:
        uint32_t n_layers
        const pemfc_mlp_layer *layers


cdef inline bytearray bind_network(pemfc_mlp_model *model, fields):
    """Keep the result, which holds the layers, and `fields` for as long as `model` is in use."""
    cdef const float[:, ::1] weights
    cdef bytearray storage = bytearray(len(fields["layers"]) * sizeof(pemfc_mlp_layer))
    cdef pemfc_mlp_layer *layers = <pemfc_mlp_layer *><char *>storage
    for index, layer in enumerate(fields["layers"]):
        weights = layer["weights"]
        layers[index] = pemfc_mlp_layer(weights.shape[0] - 1, weights.shape[1], layer["activation"], &weights[0, 0])
    model[0] = pemfc_mlp_model(len(fields["layers"]), layers)
    return storage
