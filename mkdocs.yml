site_name: finecal
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - tools/api_reference.py
markdown_extensions:
  - attr_list
validation:
  anchors: warn
nav:
  - index.md
  - sets.md
  - tutorial.md
  - comparison.md
  - inputs.md
  - panels.md
  - references.md
  - outputs.md
  - report.md
  - effects.md
  - coloc.md
  - qtl.md
  - planning.md
  - meta-analysis.md
  - clusters.md
  - methods.md
  - validation.md
  - reproductions.md
  - performance.md
  - api.md
  - API reference: reference.md
  - from-r.md
  - contributing.md
