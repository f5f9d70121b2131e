site_name: driftwise
site_description: Models that learn how data drifts and train for the periods to come.
# `make docs` copies the top pages and docs/ here, so that their links are the same as in the repository.
docs_dir: build/manual
extra_css: [docs/site.css]

theme:
  name: material
  font: false
  icon:
    logo: material/chart-timeline-variant
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 4}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: README.md
  - Guide: docs/guide.md
  - Using it:
      - Commands: docs/reference/commands.md
      - Python API: docs/reference/api.md
      - Files and columns: docs/reference/files.md
      - Series: docs/reference/series.md
      - Events: docs/reference/events.md
      - Databases and MLflow: docs/reference/databases.md
      - Large data and clusters: docs/reference/large-data.md
      - The backtest: docs/reference/backtest.md
      - Monitor, update, explain: docs/reference/fitted-model.md
      - The model file: docs/reference/model-file.md
      - Glossary: docs/reference/glossary.md
  - Methods:
      - auto and transport: docs/reference/methods.md
      - Numbers: docs/reference/numbers.md
      - The papers' methods: docs/reference/paper-methods.md
      - Departures from the papers: docs/reference/departures.md
      - Adding a method: docs/reference/adding-a-method.md
      - API for researchers: docs/reference/research-api.md
      - Benchmarks: docs/reference/benchmarks.md
  - Results:
      - Real tables: docs/results/real-tables.md
      - Series: docs/results/series.md
      - Events: docs/results/events.md
      - Photographs: docs/results/photographs.md
      - Generated data: docs/results/generated-data.md
      - The papers: docs/results/papers.md
      - The papers' studies: docs/results/studies.md
      - Speed and scale: docs/results/speed.md
  - Project:
      - Architecture: docs/architecture.md
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md
