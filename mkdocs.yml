site_name: fewtag
site_description: Tag a folder of pictures with your own labels, from a few examples of each.

theme:
  name: readthedocs
  highlightjs: false

# These read a block's `title=`, which names the file that the block is.
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences

# `make docs` fails on any warning.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-tos:
      - A shop's catalogue: shop.md
      - A photo library: photographers.md
      - A production line: inspection.md
      - Shipping a tagger: shipping.md
  - Reference:
      - commands.md
      - tagging.md
      - review.md
      - evaluating.md
      - formats.md
      - sidecars.md
      - images.md
      - encoders.md
      - python.md
      - outputs.md
      - stored-files.md
  - How it works: method.md
  - Results:
      - accuracy.md
      - speed.md
  - Research:
      - research/training.md
      - research/research.md
      - research/commands.md
      - research/simon.md
      - research/laso.md
      - research/data.md
  - Contributing:
      - contributing/architecture.md
      - contributing/method.md
      - contributing/speed.md
      - contributing/taggers.md
      - contributing/pictures.md
      - contributing/readers.md
      - contributing/ownership.md
      - contributing/review.md
      - contributing/cuts.md
