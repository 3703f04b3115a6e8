site_name: seatrial
site_description: End-to-end tests for Kubernetes database operators
strict: true
use_directory_urls: false # so that the pages also open from disk
exclude_docs: hooks/
hooks: [docs/hooks/generated.py]
watch: [harness, CHANGELOG.md, Makefile]
extra_css: [manual.css, pygments.css]
extra_javascript: [search.js]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs # comes with MkDocs, and brings its own fonts
  highlightjs: false # it would be loaded from the network; Pygments highlights instead
  navigation_depth: 3

markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.superfences
  - toc: {permalink: "#"}

plugins:
  - search:
      separator: '\W+' # as docs/search.js splits a query
  - mkdocstrings:
      enable_inventory: false
      handlers:
        python:
          paths: [harness]
          options:
            extensions: [docs/hooks/docstrings.py]
            filters: ["!^_"]
            line_length: 100
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            unwrap_annotated: true

nav:
  - Home: index.md
  - changelog.md
  - Tutorial:
      - tutorial/first-suite.md
  - How-to:
      - how-to/profile.md
      - how-to/client.md
      - how-to/maintenance.md
      - how-to/recipes.md
      - how-to/wait.md
      - how-to/own-build.md
      - how-to/clusters.md
      - how-to/gke.md
      - how-to/search.md
      - how-to/triage.md
      - how-to/flakes.md
      - how-to/ci.md
      - how-to/contributing.md
  - Reference:
      - reference/tests.md
      - reference/faults.md
      - reference/profile.md
      - reference/capabilities.md
      - reference/scenarios.md
      - reference/operators.md
      - reference/errors.md
      - reference/diagnosis.md
      - reference/options.md
      - reference/commands.md
      - reference/formats.md
      - reference/glossary.md
  - Explanation:
      - explanation/checks.md
      - explanation/waits.md
      - explanation/faults.md
      - explanation/lanes.md
      - explanation/searches.md
      - architecture.md
      - explanation/limits.md
      - explanation/verified.md
      - explanation/score.md
      - explanation/bugs.md
      - explanation/performance.md
