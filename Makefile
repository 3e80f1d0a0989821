.PHONY: build test lint unit integration cross broker bench soak fuzz dist

export CGO_ENABLED = 0
# Google's gRPC client is never used, and is slow to compile.
export GOFLAGS := $(shell go env GOFLAGS) -tags=disable_grpc_modules

# The cloud SDKs take minutes to compile, so the race detector runs on the slim build.
CLOUD := ./internal/store/bucket ./internal/store/locate
UNIT = $(filter-out %/internal/store/bucket,$(shell go list -tags slim ./... | grep -v /integration/))
WITH_BROKER := go run ./internal/testing/testbroker/serve --
WITH_BINARY := PIECEWISE_TEST_BINARY=$(CURDIR)/bin/piecewise
FUZZ_TIME ?= 10m
BENCH ?= .

build:
	go build -o bin/piecewise ./cmd/piecewise

test: lint unit integration cross

lint:
	test -z "$$(gofmt -l . | tee -a /dev/stderr)"
	go vet ./...
	"$$(scripts/tool golangci-lint)/bin/golangci-lint" run

unit:
	CGO_ENABLED=1 $(WITH_BROKER) go test -race -tags slim $(UNIT)
	go test $(CLOUD)
	CGO_ENABLED=1 go build -race -tags slim -o bin/race/piecewise ./cmd/piecewise
	GORACE=atexit_sleep_ms=0 PIECEWISE_TEST_BINARY=$(CURDIR)/bin/race/piecewise go test -count 1 ./integration/cli -run TestScripts

integration: build
	$(WITH_BINARY) $(WITH_BROKER) go test -count 1 -timeout 30m ./integration/...

cross:
	scripts/cross

broker:
	go run ./internal/testing/testbroker/serve

bench: build
	$(WITH_BINARY) go test ./integration/bench -bench '$(BENCH)' -benchtime 1x -timeout 2h

soak: build
	PIECEWISE_SOAK=1 $(WITH_BINARY) $(WITH_BROKER) go test -p 1 -count 1 -timeout 3h -v ./integration/...
	$(MAKE) fuzz

fuzz:
	go test ./message -run '^$$' -fuzz FuzzDecode -fuzztime $(FUZZ_TIME)
	go test ./iterator -run '^$$' -fuzz FuzzCut -fuzztime $(FUZZ_TIME)
	go test ./seal -run '^$$' -fuzz FuzzUnseal -fuzztime $(FUZZ_TIME)
	go test ./internal/table/format/registry -run '^$$' -fuzz FuzzText -fuzztime $(FUZZ_TIME)
	go test ./queue/amqp -run '^$$' -fuzz FuzzURL -fuzztime $(FUZZ_TIME)

dist:
	scripts/dist $(DIST)
