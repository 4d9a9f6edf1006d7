# pre-commit passes no deleted files, and bucket files have no extension to filter on.
# So the hooks always run, and find their tables through the DDL files named in `args`.
- id: skep-check
  name: skep check
  description: Check bucketed tables against their DDL. Builds skep from source.
  entry: skep check
  args: [--ddl, "**/*.sql"]
  language: rust
  always_run: true
  pass_filenames: false

- id: skep-check-installed
  name: skep check
  description: Check bucketed tables against their DDL, with the skep on your PATH.
  entry: skep check
  args: [--ddl, "**/*.sql"]
  language: system
  always_run: true
  pass_filenames: false

- id: skep-lint
  name: skep lint
  description: Audit DDL, and stop changes that make stored files wrong. Builds skep from source.
  entry: skep lint --against HEAD
  args: ["**/*.sql"]
  language: rust
  always_run: true
  pass_filenames: false

- id: skep-lint-installed
  name: skep lint
  description: Audit DDL, and stop changes that make stored files wrong, with the skep on your PATH.
  entry: skep lint --against HEAD
  args: ["**/*.sql"]
  language: system
  always_run: true
  pass_filenames: false
