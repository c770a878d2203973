"""Export to ONNX: a graph of the front end, followed by the torch module that Python runs."""
