# Jupyter Book's settings. `tokengraft run` builds from a copy of this folder, to which it adds the executed
# notebooks and the run's summary.
title: tokengraft
author: ""
copyright: ""
only_build_toc_files: true

execute:
  execute_notebooks: "off"

parse:
  # Maths is left off: it would load MathJax from the network.
  myst_enable_extensions: [colon_fence, deflist]

html:
  use_multitoc_numbering: false
  favicon: _static/favicon.svg

latex:
  use_jupyterbook_latex: false

sphinx:
  config:
    myst_heading_anchors: 3
    nb_merge_streams: true
    html_copy_source: false
    html_show_copyright: false
    html_use_index: false
    smartquotes: false
    html_theme_options:
      home_page_in_toc: true
      navbar_persistent: []
      use_download_button: false
      use_fullscreen_button: false
      footer_content_items: []
