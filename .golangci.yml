version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - revive
    - unconvert
    - unparam
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
  exclusions:
    generated: strict
    presets:
      - std-error-handling # unchecked Close, Flush and printing
    rules:
      # A failed release only delays the next holder.
      - linters: [errcheck]
        source: defer .*\.Release\(\)
      # Test helpers keep parameters that make their call sites readable.
      - path: _test\.go$
        linters: [unparam]
        text: always receives

formatters:
  enable:
    - gofmt
    - goimports
  exclusions:
    generated: strict

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
