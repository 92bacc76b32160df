"""The formats of annotation tools and of published data sets, one file each."""
