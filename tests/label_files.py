"""Reading a label file from its content."""

from pictures import put

from fewtag.formats.reading import Reading
from fewtag.formats.registry import read_labels


def read_written(root, content, name="t.csv", **hints):
    """Write the content into `root`, and read it with `hints` as the keys of `--read`."""
    return read_labels(put(root, {name: content}) / name, Reading.of(hints))
