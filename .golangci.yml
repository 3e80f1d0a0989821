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
        # Imports run downwards: docs/architecture.md has the layers.
        only-tests:
          list-mode: lax
          files: ["${config-path}/**", "!${config-path}/internal/testing/**", "!${config-path}/internal/**/{storetest,tabletest}/**", "!${config-path}/queue/queuetest/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/internal/testing, desc: it is for tests}
        # The command and the console alone read config files, spell for a terminal and list the drivers of stores.
        only-the-command:
          list-mode: lax
          files: ["${config-path}/**", "!${config-path}/cmd/**", "!${config-path}/internal/{run,console}/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/config, desc: it is above this package}
            - {pkg: github.com/piecewise-mft/piecewise/internal/run, desc: it is above this package}
            - {pkg: github.com/piecewise-mft/piecewise/internal/console, desc: it is above this package}
            - {pkg: github.com/piecewise-mft/piecewise/internal/report/terminal, desc: it is above this package}
            - {pkg: github.com/piecewise-mft/piecewise/internal/report/metrics, desc: it is above this package}
            - {pkg: github.com/piecewise-mft/piecewise/internal/store/bucket, desc: the command registers it}
            - {pkg: github.com/piecewise-mft/piecewise/internal/store/sftp, desc: the command registers it}
            - {pkg: github.com/piecewise-mft/piecewise/internal/store/hdfs, desc: the command registers it}
            - {pkg: github.com/piecewise-mft/piecewise/internal/store/webhdfs, desc: the command registers it}
            - {pkg: github.com/piecewise-mft/piecewise/internal/store/ftp, desc: the command registers it}
            - {pkg: github.com/spf13/cobra, desc: it is for the command}
        # One package knows the drivers of queues.
        only-the-carrier:
          list-mode: lax
          files: ["${config-path}/**", "!${config-path}/internal/carrier/**", "!${config-path}/queue/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/queue/amqp, desc: use internal/carrier}
            - {pkg: github.com/piecewise-mft/piecewise/queue/folder, desc: use internal/carrier}
            - {pkg: github.com/piecewise-mft/piecewise/queue/instore, desc: use internal/carrier}
        # No role knows another, or a driver.
        send:
          list-mode: lax
          files: ["${config-path}/internal/send/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/internal/receive, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/relay, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/ingest, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/store/local, desc: it is a driver}
        receive:
          list-mode: lax
          files: ["${config-path}/internal/receive/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/internal/send, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/relay, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/ingest, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/store/local, desc: it is a driver}
        relay:
          list-mode: lax
          files: ["${config-path}/internal/relay/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/internal/send, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/receive, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/ingest, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/store/local, desc: it is a driver}
        ingest:
          list-mode: lax
          files: ["${config-path}/internal/ingest/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/internal/send, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/receive, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/relay, desc: it is another role}
            - {pkg: github.com/piecewise-mft/piecewise/internal/store/local, desc: it is a driver}
        # The parts and the libraries know no role.
        below-the-roles:
          list-mode: lax
          files: ["${config-path}/{message,iterator,aggregator,seal,queue}/**", "${config-path}/internal/{carrier,report,source,store,table,piece,text,disk,fault,option,retry}/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/internal/send, desc: it is above this package}
            - {pkg: github.com/piecewise-mft/piecewise/internal/receive, desc: it is above this package}
            - {pkg: github.com/piecewise-mft/piecewise/internal/relay, desc: it is above this package}
            - {pkg: github.com/piecewise-mft/piecewise/internal/ingest, desc: it is above this package}
        # Only a role joins the parts to a queue.
        queueless:
          list-mode: lax
          files: ["${config-path}/{message,iterator,aggregator,seal}/**", "${config-path}/internal/{source,store,table,text,disk}/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/queue, desc: it is for the roles}
            - {pkg: github.com/piecewise-mft/piecewise/internal/carrier, desc: it is for the roles}
        # A program that embeds Piecewise links no table format and no script engine.
        light:
          list-mode: lax
          files: ["${config-path}/*.go", "${config-path}/{message,iterator,aggregator,seal,queue,config}/**", "${config-path}/internal/{send,receive,relay,source,report}/**", "!${config-path}/internal/receive/{dest/rows,step/*}/**", "!$test"]
          deny:
            - {pkg: github.com/piecewise-mft/piecewise/internal/table, desc: only the command links it}
            - {pkg: github.com/piecewise-mft/piecewise/internal/receive/dest/rows, desc: only the command links it}
            - {pkg: github.com/piecewise-mft/piecewise/internal/receive/step/script, desc: only the command links it}
            - {pkg: github.com/piecewise-mft/piecewise/internal/receive/step/avroparquet, desc: only the command links it}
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
