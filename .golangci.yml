version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nilerr, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    errcheck:
      # Diagnostics have nowhere to report their own failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocritic:
      disable-all: true
      enabled-checks: [ruleguard]
      settings:
        ruleguard: {rules: "${config-path}/scripts/lint/rules.go", failOn: all}
    staticcheck:
      # Error strings may start with a property's name, such as TargetName.
      checks: [all, -ST1005]
    depguard:
      rules:
        public:
          list-mode: lax
          files: ["**/message/**", "**/iterator/**", "**/aggregator/**", "**/queue/**", "**/config/**", "!$test"]
          deny:
            - {pkg: gocloud.dev, desc: public packages import no cloud SDK}
            - {pkg: cloud.google.com, desc: public packages import no cloud SDK}
            - {pkg: github.com/aws, desc: public packages import no cloud SDK}
            - {pkg: github.com/Azure, desc: public packages import no cloud SDK}
            - {pkg: github.com/pkg/sftp, desc: public packages import no store client}
            - {pkg: github.com/jlaffaye/ftp, desc: public packages import no store client}
            - {pkg: github.com/parquet-go, desc: public packages import no table format}
            - {pkg: github.com/spf13/cobra, desc: public packages import no CLI library}
            - {pkg: github.com/vbauerster/mpb, desc: public packages import no CLI library}
            - {pkg: github.com/piecewise-mft/piecewise/internal/agent, desc: data runs one way}
        queueless:
          list-mode: lax
          files: ["**/message/**", "**/iterator/**", "**/aggregator/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/queue, desc: only the agent joins these to a queue}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go$, linters: [gocritic]}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
  uniq-by-line: false
run:
  allow-parallel-runners: true
