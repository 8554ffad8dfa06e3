- id: gradproof
  name: gradproof
  description: Prove or refute the formulas of sheets and notes.
  entry: gradproof check --quiet
  language: python
  files: '(?i)\.(sheet|md|markdown|mdx|qmd|rmd|tex|ltx|ipynb|rst)$'
  # One process, so that a chapter is read with the file that includes it.
  require_serial: true
