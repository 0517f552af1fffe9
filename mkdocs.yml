site_name: finecal
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - inputs.md
  - outputs.md
  - report.md
  - effects.md
  - planning.md
  - clusters.md
  - methods.md
  - validation.md
  - reproductions.md
  - performance.md
  - api.md
  - from-r.md
  - contributing.md
