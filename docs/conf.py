"""Sphinx's settings. `make docs` builds the site in `site/`."""

project = "psrvet"
copyright = "the psrvet contributors"
extensions = ["myst_parser"]
myst_heading_anchors = 3
html_theme = "furo"
html_title = "psrvet"
