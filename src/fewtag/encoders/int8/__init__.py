"""SigLIP with 8-bit matrix products, on ONNX Runtime. `docs/speed.md` gives the method."""
