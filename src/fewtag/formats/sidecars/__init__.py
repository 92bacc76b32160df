"""Tags kept with each image: in a `.txt` or XMP file beside it, or inside it."""
