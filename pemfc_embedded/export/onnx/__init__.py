"""ONNX graphs: the one restatement of the C, checked against it in lock-step."""
