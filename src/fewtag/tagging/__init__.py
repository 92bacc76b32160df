"""From files and options to a tagger, and from a tagger to results."""
