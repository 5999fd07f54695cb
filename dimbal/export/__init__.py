"""A saved model in the formats of other tools: ONNX and MLflow."""
