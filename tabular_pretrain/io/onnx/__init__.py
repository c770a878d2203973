"""A fitted estimator as a front end and one torch module, and that as an ONNX file."""
