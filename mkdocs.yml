site_name: smallcrowd
site_description: Reliable labels from a handful of people.
site_dir: out/manual
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/reference/generate.py]
extra_css: [reference/manual.css]
extra_javascript: [reference/search.js]

theme:
  name: material
  font: false
  palette: {primary: teal}
  features: [navigation.sections, navigation.footer, search.highlight, content.code.copy]

markdown_extensions:
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            separate_signature: true
            members_order: source
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}

nav:
  - Home: index.md
  - Getting started:
      - First steps: start/first-steps.md
      - Three crowds without gold: start/earthquake-tutorial.md
  - "How to: analyse labels":
      - Get an answer for each task: guides/consensus.md
      - Certify a data set: guides/verify.md
      - Stop asking early: guides/stopping.md
      - Use a classifier: guides/machines.md
      - Camera traps: guides/camera-traps.md
      - Grades and groups of species: guides/ordered-classes.md
      - Share a report: guides/reports.md
      - Many classes or labels: guides/scale.md
      - Use a cluster: guides/cluster.md
      - Come from crowd-kit or cleanlab: guides/from-crowd-kit.md
      - Write your own model: guides/own-model.md
  - "How to: decide live":
      - Your own platform: guides/live.md
      - Zooniverse: guides/zooniverse.md
      - Label Studio: guides/label-studio.md
  - "How to: run a site":
      - Start a site: guides/site.md
      - Record and identify: guides/recording.md
      - Teach volunteers: guides/learning.md
      - Publish records: guides/publishing.md
      - Deploy: guides/deployment.md
  - Reference:
      - Glossary: reference/glossary.md
      - Commands: reference/commands.md
      - Library: reference/library.md
      - Files: reference/formats.md
      - Schemes: reference/schemes.md
      - Site settings: reference/settings.md
      - HTTP API: reference/api.md
  - Method:
      - Models: method/models.md
      - Promises: method/promises.md
      - Agreement, comparison and planning: method/quality.md
      - Benchmarks: method/benchmarks.md
  - Development: development.md
