.PHONY: build quick test modules tools lint tests unit integration cross broker bench soak fuzz dist

export CGO_ENABLED = 0
# Google's gRPC client is never used, and is slow to compile.
export GOFLAGS := $(shell go env GOFLAGS) -tags=disable_grpc_modules

# The compiler is a sixth faster when it collects less garbage. The tests run without that setting.
GO := GOGC=400 go
GO_TEST := $(GO) test -vet=off -exec 'env -u GOGC'

# The cloud SDKs take minutes to compile, so the race detector runs on the slim build.
CLOUD := ./internal/store/bucket ./internal/store/locate
UNIT = $(filter-out %/internal/store/bucket,$(shell go list -tags slim ./... | grep -v /integration/))
# Tests that import tabletest need DuckDB or PostgreSQL. Others that need a server skip under -short.
QUICK = $(shell go list -tags slim -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' $(UNIT) | grep -v /tabletest | cut -d' ' -f1)
TOOLS := rabbitmq4 golangci-lint duckdb file-servers rclone postgresql pyarrow rabbitmq3 minio minio-client azurite pika hadoop strace gnucobol icu promtool chromium exfat nfpm
WITH_BROKER := go run ./internal/testing/testbroker/serve --
WITH_BINARY := PIECEWISE_TEST_BINARY=$(CURDIR)/bin/piecewise
FUZZ_TIME ?= 10m
BENCH ?= .

build:
	$(GO) build -o bin/piecewise ./cmd/piecewise

# The tests that need no root, no server and no tool but Go. One example config needs the cloud stores.
quick:
	$(GO) build -tags slim -o bin/slim/piecewise ./cmd/piecewise
	PIECEWISE_TEST_BINARY=$(CURDIR)/bin/slim/piecewise $(GO_TEST) -p 4 -count 1 -short -tags slim \
		-skip TestExampleConfigsAreValid ./integration/cli ./integration/manual $(QUICK)

# Downloads run beside the compiler. lint and cross are niced, and use the time in which tests wait.
test:
	$(MAKE) --jobs --no-print-directory modules tools lint cross tests

modules:
	GOMAXPROCS=16 go mod download

# Tests install the tools that they lack. This only fetches them sooner.
tools:
	echo $(TOOLS) | GOGC=400 xargs -n 1 scripts/tool >/dev/null

# lint follows build, so that the two do not compile the same packages. The linter's cache holds
# absolute paths, so checkouts cannot share one.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: build
	test -z "$$(gofmt -l . | tee -a /dev/stderr)"
	nice -n 19 go vet ./...
	nice -n 19 "$$(scripts/tool golangci-lint)/bin/golangci-lint" run
	scripts/lint/package-sizes

cross:
	GOGC=400 nice -n 19 scripts/cross

tests: build
	$(MAKE) --jobs=1 unit integration

unit:
	$(WITH_BROKER) env CGO_ENABLED=1 $(GO_TEST) -p 3 -race -tags slim $(UNIT)
	$(GO_TEST) $(CLOUD)
	CGO_ENABLED=1 $(GO) build -race -tags slim -o bin/race/piecewise ./cmd/piecewise
	GORACE=atexit_sleep_ms=0 PIECEWISE_TEST_BINARY=$(CURDIR)/bin/race/piecewise $(GO_TEST) -count 1 ./integration/cli -run TestScripts

integration: build
	$(WITH_BINARY) $(WITH_BROKER) env $(GO_TEST) -p 3 -count 1 -timeout 30m ./integration/...

broker:
	go run ./internal/testing/testbroker/serve

bench: build
	$(WITH_BINARY) go test ./integration/bench -bench '$(BENCH)' -benchtime 1x -timeout 2h

soak: build
	PIECEWISE_SOAK=1 $(WITH_BINARY) $(WITH_BROKER) go test -p 1 -count 1 -timeout 3h -v ./integration/...
	$(MAKE) fuzz

fuzz:
	scripts/fuzz $(FUZZ_TIME)
	go test ./iterator -run '^$$' -fuzz 'FuzzCut$$' -fuzztime $(FUZZ_TIME)

dist:
	scripts/dist $(DIST)
