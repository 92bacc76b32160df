"""Transformers on ONNX Runtime, in 8 bits or float32. `docs/contributing/speed.md` says how."""
