"""Transformers on ONNX Runtime, in 8 bits or float32. `docs/speed.md` gives the method."""
