version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - errname
    - errorlint
    - forcetypeassert
    - gocognit
    - gocritic
    - gosec
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (*github.com/holdfast/holdfast/waitqueue.Lease).Release # safe to defer
    gosec:
      excludes:
        - G104 # errcheck's job
        - G204 # tests start servers and child processes
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - require-error # a table of errors is more useful checked to its end
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/holdfast/holdfast

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
