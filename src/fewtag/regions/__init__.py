"""The default method: multi-scale multiple-instance learning with linear probes."""
