GO ?= go
TOOLS := $(CURDIR)/.tools
GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
GOVULNCHECK_VERSION := v1.11.0
GOVULNCHECK := $(TOOLS)/govulncheck-$(GOVULNCHECK_VERSION)/govulncheck
# A prefix that holds RabbitMQ; by default it is installed with micromamba.
RABBITMQ ?= $(TOOLS)/rabbitmq

# The other languages' clients and linters. .ci/install adds those from Debian.
PYTHON_ENV := $(TOOLS)/python/.installed
NODE_MODULES := .ci/node_modules/.package-lock.json
PYTHON_BIN := $(TOOLS)/python/bin
NODE_BIN := .ci/node_modules/.bin
JARS := /usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-simple.jar
sources = $(wildcard examples/*/*.$(1) e2e/interop/*/*.$(1) benchmarks/*/*.$(1))

.PHONY: build dist vulncheck test race soak soak-mixed conformance interop console lint lint-go lint-clients generate bench bench-peers bench-footprint bench-interfaces tools clean

build:
	CGO_ENABLED=0 $(GO) build -o bin/ ./cmd/leveret ./cmd/loadgen

# Archives of the last commit. For example: make dist PLATFORMS=linux/arm64
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	GO=$(GO) .ci/dist $(DIST) $(PLATFORMS)

test:
	$(GO) test ./...

# SQLite is left as it is: one goroutine uses it, and watching it takes minutes. So is
# the inside of Go's cryptography, where each password hash would take seconds. The
# tests that build the broker find these flags in the environment.
# Those of BULKY move too much data to be watched, on paths that other tests take too.
BULKY := TestAFullDiskBlocks|TestAKillLosesNothing|TestBacklogFarOver|TestDiskIsFreed|TestFullQueuesThatDeadLetter|TestHeldMessages
race: export GOFLAGS += -pgo=off -gcflags=modernc.org/...=-race=false -gcflags=crypto/internal/fips140/...=-race=false
race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 RAPID_CHECKS=25 $(GO) test -race -skip '^($(BULKY))' ./...

# Power cuts, kills and failed writes against a model. For example: make soak SEEDS=10000
SEEDS ?= 2000
FIRST_SEED ?= 1
soak:
	POWER_SEEDS=$(SEEDS) POWER_FIRST_SEED=$(FIRST_SEED) $(GO) test -count=1 -timeout 0 -v -run TestPowerCuts ./broker

# The binary under mixed load, at RATE messages a second, with kills.
DURATION ?= 20m
RATE ?= 2000
soak-mixed:
	E2E_SOAK=$(DURATION) E2E_SOAK_RATE=$(RATE) $(GO) test -count=1 -timeout 0 -v -run TestMixedSoak ./e2e

# The black-box tests against a real RabbitMQ, and Leveret compared with it. The packages
# take turns, since one test's odd object can make RabbitMQ fail another's export.
conformance: | $(RABBITMQ)
	$(GO) run ./benchmarks/withrabbit --rabbitmq $(RABBITMQ) -- $(GO) test -count=1 -p 1 ./e2e/...

# For example: make interop INTEROP_FLAGS='-v -run /celery'
interop: $(PYTHON_ENV) $(NODE_MODULES)
	PATH="$(PYTHON_BIN):$$PATH" NODE_PATH=$(CURDIR)/.ci/node_modules CLASSPATH=$(JARS) \
		$(GO) test -tags interop -count=1 ./e2e/interop $(INTEROP_FLAGS)

# The web console and a campaign's report, in headless Chromium.
console:
	$(GO) test -tags console -count=1 -p 1 ./admin/console ./loadgen/report $(CONSOLE_FLAGS)

lint: lint-go lint-clients

# Vet needs only the types of what it compiles for macOS, so that is not optimized.
lint-go: export GOFLAGS += -pgo=off
lint-go: $(GOLANGCI_LINT)
	$(GO) vet -tags console,interop ./...
	GOOS=darwin $(GO) vet -gcflags='all=-N -l -dwarf=false' -tags console,interop ./...
	$(GOLANGCI_LINT) run

# Checkstyle succeeds despite warnings, so any line about a file is a failure.
lint-clients: $(PYTHON_ENV) $(NODE_MODULES)
	$(PYTHON_BIN)/ruff check --no-cache --config .ci/ruff.toml $(call sources,py)
	$(PYTHON_BIN)/ruff format --no-cache --config .ci/ruff.toml --diff $(call sources,py)
	$(PYTHON_BIN)/mypy --config-file .ci/mypy.ini --cache-dir $(TOOLS)/mypy $(call sources,py)
	$(NODE_BIN)/eslint --config .ci/eslint.config.js .ci/eslint.config.js $(call sources,js) admin/console/web
	$(NODE_BIN)/tsc --project .ci
	$(NODE_BIN)/tsc --project .ci/tsconfig.console.json
	rubocop --cache false --config .ci/rubocop.yml $(call sources,rb)
	for file in $(call sources,php); do php -l $$file || exit; done
	phpcs --standard=PSR12 $(call sources,php)
	javac -Xlint:all -Werror -cp $(JARS) -d $(TOOLS)/classes $(call sources,java)
	report=$$(checkstyle -c /google_checks.xml $(call sources,java)) && ! echo "$$report" | grep -F .java
	shellcheck .ci/dist .ci/install .ci/run .ci/try-installs benchmarks/profile.sh $(call sources,sh)

# Known vulnerabilities in the code that the module calls, Go's own included.
VULNDB ?= https://vuln.go.dev
vulncheck: $(GOVULNCHECK)
	GOFLAGS=-pgo=off $(GOVULNCHECK) -db $(VULNDB) ./...

generate:
	$(GO) generate ./...

bench:
	$(GO) test -run '^$$' -bench . ./benchmarks

# For example: make bench-peers PEERS_FLAGS='--groups core --workloads small,durable --repeats 5 -o core.json'
bench-peers: build | $(RABBITMQ)
	bin/loadgen campaign full --format markdown --rabbitmq $(RABBITMQ) $(PEERS_FLAGS)

# For example: make bench-footprint PARTS=deep,many SURVEY_FLAGS='--runs 5'
bench-footprint: PARTS = backlog,idle,rest,deep,many,cold
bench-interfaces: PARTS = clients,management,data,embedded,disk
bench-interfaces: $(PYTHON_ENV)
bench-footprint bench-interfaces: build | $(RABBITMQ)
	$(GO) build -o bin/ ./benchmarks/survey
	taskset -c 1 bin/survey --rabbitmq $(RABBITMQ) --python $(PYTHON_BIN)/python --parts $(PARTS) $(SURVEY_FLAGS)

tools: $(GOLANGCI_LINT) $(PYTHON_ENV) $(NODE_MODULES) | $(RABBITMQ)

clean:
	rm -rf bin dist

$(GOLANGCI_LINT):
	GOBIN=$(@D) GOGC=400 $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(GOVULNCHECK):
	GOBIN=$(@D) $(GO) install golang.org/x/vuln/cmd/govulncheck@$(GOVULNCHECK_VERSION)

$(TOOLS)/rabbitmq:
	micromamba create --yes --quiet --prefix $@ --channel conda-forge rabbitmq-server=4.2.5

$(PYTHON_ENV): .ci/environment.yml
	micromamba create --yes --quiet --prefix $(@D) --file $<
	touch $@

$(NODE_MODULES): .ci/package-lock.json
	npm ci --prefix .ci --ignore-scripts
