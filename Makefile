GO ?= go
TOOLS := $(CURDIR)/.tools
GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
# A prefix that holds RabbitMQ; by default it is installed with micromamba.
RABBITMQ ?= $(TOOLS)/rabbitmq

.PHONY: build test race lint generate bench bench-peers clean

build:
	CGO_ENABLED=0 $(GO) build -o bin/ ./cmd/leveret ./cmd/loadgen

test:
	$(GO) test ./...

race:
	$(GO) test -race ./...

lint: $(GOLANGCI_LINT)
	$(GO) vet ./...
	GOOS=darwin $(GO) vet ./...
	$(GOLANGCI_LINT) run

generate:
	$(GO) generate ./...

bench:
	$(GO) test -run '^$$' -bench . ./benchmarks

# For example: make bench-peers PEERS_FLAGS='--workloads small,durable --runs 5'
bench-peers: build | $(RABBITMQ)
	$(GO) run ./benchmarks/peers --leveret bin/leveret --loadgen bin/loadgen --rabbitmq $(RABBITMQ) $(PEERS_FLAGS)

clean:
	rm -rf bin

$(GOLANGCI_LINT):
	GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(TOOLS)/rabbitmq:
	micromamba create --yes --quiet --prefix $@ --channel conda-forge rabbitmq-server=4.2.5
