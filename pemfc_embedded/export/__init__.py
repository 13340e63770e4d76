"""Writing and verifying C, ONNX and FMU exports."""
