# Needs only Python 3.11 to 3.14 and make. Everything else is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
EXAMPLE := examples/bumblebees
VERIFY := $(BIN)/smallcrowd verify $(EXAMPLE)/new.csv --state out/verify.state -o out/verified.csv
BROWSER_TESTS := tests/web/test_browser.py tests/web/test_mistakes_browser.py tests/web/guide/test_guide_browser.py tests/web/verification/test_desk_browser.py tests/web/verification/test_history_browser.py tests/web/test_day_out_browser.py tests/web/test_slips_browser.py tests/web/collecting/test_collect_browser.py
SLOW := $(BROWSER_TESTS) tests/web/test_durability.py tests/web/test_season.py tests/web/test_commands.py tests/web/api/test_served.py tests/web/collecting/test_collect_command.py

CORE_TESTS := tests/io/test_streaming.py tests/io/test_encodings.py tests/io/test_output.py tests/io/test_tables.py \
	tests/cli/test_aggregate.py tests/stopping/test_policy.py tests/stopping/test_rule_file.py
CORE_TEST_TOOLS := hypothesis pandas pyarrow pytest pytest-xdist

PEER := .venv-peer/bin/python
ON_DATA := hard_data ordered_classes stopping verify plan_forecast
SIMULATED := several_classes groups_of_classes promise_coverage overall_and_class_promises blank_promises drift compare_recovery \
	options earthquake_study following_plan live_decisions many_classes read_exports streaming api_load site_latency site_season site_staff_pages

.PHONY: collect docs test-lowest test-slow test-cluster test-encoders test-machines label-studio test-platforms site test-browser test-postgres benchmark run test lint install-check install clean

run: install
	@mkdir -p out
	@printf '\n== 1. The consensus on every task. The example is simulated: no person gave these labels.\n'
	$(BIN)/smallcrowd aggregate $(EXAMPLE)/labels.csv -o out/consensus.csv --report out/report.html
	@head -n 4 out/consensus.csv
	@printf '\n== 2. Learn when to stop, from 1,000 past tasks with gold.\n'
	$(BIN)/smallcrowd fit $(EXAMPLE)/past.csv --gold $(EXAMPLE)/gold.csv --target-accuracy 0.9 --policy examples/policy.toml -o out/rule.npz
	@printf '\n== 3. Decide the other tasks label by label, and check the result against their truth.\n'
	$(BIN)/smallcrowd decide $(EXAMPLE)/new.csv --rule out/rule.npz --stop-early --gold $(EXAMPLE)/truth.csv -o out/decisions.csv
	@printf '\n== 4. Some of what is left for experts.\n'
	@grep ',expert,' out/decisions.csv | head -n 3
	@printf '\n== 5. Or finish those tasks to a certified 95%%. Their truth stands in for the expert.\n'
	@rm -f out/verify.state
	$(VERIFY) --target-accuracy 0.95
	@while grep -q ',check$$' out/verified.csv; do \
	  awk -F, 'NR == FNR { if ($$NF == "check") asked[$$1]; next } FNR == 1 || $$1 in asked' \
	    out/verified.csv $(EXAMPLE)/truth.csv > out/verdicts.csv; \
	  $(VERIFY) --gold out/verdicts.csv 2> out/round.txt || { cat out/round.txt; exit 1; }; \
	  grep -E '^(Round|Certified|An expert)' out/round.txt; \
	done
	@$(VERIFY) --report out/certificate.html 2> /dev/null
	@printf '\nEverything is in out/. Open out/report.html and out/certificate.html in a browser.\n'

test: install
	$(BIN)/pytest -n 2 --dist loadfile -q $(addprefix --ignore ,tests/cluster tests/encoders/test_pretrained.py $(SLOW))

# The tests that drive Chromium, kill a served site or play a whole season.
test-slow: install
	$(BIN)/pytest -n 2 --dist loadfile -q $(SLOW)

# A real Dask scheduler and two workers, through kills.
test-cluster: install
	$(BIN)/pytest -q tests/cluster

# The real encoders, which are downloaded.
test-encoders: .venv-encoders/installed
	SMALLCROWD_ENCODER_TESTS=1 .venv-encoders/bin/python -m pytest -q tests/encoders

# conda-forge has CPU builds of PyTorch and torchvision that fit each other, where pip may bring gigabytes of CUDA.
.venv-encoders/installed: pyproject.toml
	@command -v micromamba > /dev/null || { echo "PyTorch is installed with micromamba. Put that on the PATH first."; exit 2; }
	test -x .venv-encoders/bin/python || micromamba create --yes --quiet --prefix "$(CURDIR)/.venv-encoders" --override-channels \
	  --channel conda-forge python=3.11 pip pytorch-cpu=2.13 timm=1.0 open-clip-torch=3.3
	.venv-encoders/bin/python -m pip install --quiet --editable '.[embed,web]' hypothesis pandas pytest
	@touch $@

# The core tests, with each core dependency at the lowest version that pyproject.toml allows.
test-lowest:
	test -x .venv-lowest/bin/python || $(PYTHON) -m venv .venv-lowest
	sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\(.*\)",/\1==\2/p' pyproject.toml > .venv-lowest/lowest.txt
	.venv-lowest/bin/python -m pip install --quiet --requirement .venv-lowest/lowest.txt --editable . $(CORE_TEST_TOOLS)
	.venv-lowest/bin/pytest -n 2 --dist loadfile -q $(CORE_TESTS)

# Drawn flowers that a simulated crowd has partly labelled. Label the rest and certify them in a browser.
collect: install
	rm -rf out/flowers
	$(BIN)/python examples/draw_flowers.py out/flowers
	$(BIN)/smallcrowd collect out/flowers/photos --classes cornflower,daisy,poppy --labels out/flowers/labels.csv \
	  --slug simulated-flowers --site out/flowers/site --encoder none

# A throw-away site with simulated records.
site: install
	$(BIN)/smallcrowd serve --demo

test-browser: install
	CI=true $(BIN)/pytest -q $(BROWSER_TESTS)

# Starts a throw-away PostgreSQL, and runs the site's tests on it.
test-postgres: install
	bash .ci/with-postgres sh -c 'DATABASE_URL=$$SMALLCROWD_TEST_POSTGRES $(BIN)/pytest -n 2 --dist loadfile -q tests/web $(addprefix --ignore ,$(BROWSER_TESTS))'

# Web and job processes that share only PostgreSQL and SeaweedFS, through kills and outages.
test-machines: install .venv-seaweedfs/bin/weed
	SMALLCROWD_MACHINE_TESTS=1 bash .ci/with-postgres $(BIN)/pytest -n 2 --dist loadfile -q tests/web/machines

.venv-seaweedfs/bin/weed:
	@command -v micromamba > /dev/null || { echo "SeaweedFS is installed with micromamba. Put that on the PATH first."; exit 2; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/.venv-seaweedfs" --override-channels --channel conda-forge seaweedfs=4.18

# A Label Studio to try the connector on, at http://127.0.0.1:8080.
label-studio: .venv-label-studio/installed
	bash .ci/label-studio out/label-studio 8080

# The connector against a real Label Studio, and the API's slower tests.
test-platforms: install .venv-label-studio/installed
	SMALLCROWD_PLATFORM_TESTS=1 $(BIN)/pytest -n 2 --dist loadfile -q tests/web/labelstudio tests/web/api

# Label Studio pins its own Django, so it cannot share an environment with the site.
.venv-label-studio/installed:
	test -x .venv-label-studio/bin/python || $(PYTHON) -m venv .venv-label-studio
	.venv-label-studio/bin/python -m pip install --quiet label-studio==1.23.2
	@touch $@

# The manual as a searchable site. A broken link or anchor fails the build.
docs: install
	$(BIN)/python docs/reference/generate.py
	$(BIN)/zensical build --clean --strict
	@echo "The manual is in out/manual. To read and search it, run: $(BIN)/zensical serve"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: install
	bash .ci/install-check

# Takes about two hours. The peers are heavy, so they get an environment of their own.
benchmark: install .venv-encoders/installed
	@test -n "$(DATA)" || { echo "Name a folder of data sets: make benchmark DATA=path [MACHINE_DATA=path] [PHOTOS=path]"; exit 2; }
	test -x $(PEER) || $(PYTHON) -m venv .venv-peer
	$(PEER) -m pip install --quiet crowd-kit==1.4.2 cleanlab==2.9.0 --editable .
	$(BIN)/python benchmarks/accuracy.py "$(DATA)" --peer $(PEER)
	$(BIN)/python benchmarks/speed.py --peer $(PEER)
	$(if $(MACHINE_DATA),$(PEER) benchmarks/machines.py "$(MACHINE_DATA)")
	$(if $(MACHINE_DATA),$(PEER) benchmarks/next_tasks.py "$(MACHINE_DATA)/labelme")
	$(if $(PHOTOS),mkdir -p out && .venv-encoders/bin/smallcrowd embed "$(PHOTOS)/photos" -o out/photos.parquet)
	$(if $(PHOTOS),$(PEER) benchmarks/next_tasks.py "$(PHOTOS)" --embeddings out/photos.parquet)
	$(if $(PHOTOS),.venv-encoders/bin/python benchmarks/collecting.py photos "$(PHOTOS)")
	$(BIN)/python benchmarks/set_rules.py savings
	$(BIN)/python benchmarks/set_rules.py promises
	$(BIN)/python benchmarks/collecting.py speed
	$(BIN)/python benchmarks/collecting.py promise
	.venv-encoders/bin/python benchmarks/embedding.py
	for name in $(ON_DATA); do $(BIN)/python benchmarks/$$name.py "$(DATA)" || exit; done
	for name in $(SIMULATED); do $(BIN)/python benchmarks/$$name.py || exit; done
	$(BIN)/python benchmarks/many_labels.py out/many-labels --cases shuffled --cluster-labels 5000000

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "smallcrowd needs Python 3.11 or newer: make PYTHON=python3.12")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[web,postgres,s3,dask,docs,dev]'
	@touch $@

clean:
	rm -rf out dist .mypy_cache .ruff_cache .pytest_cache .import_linter_cache .cache
	find src tests benchmarks -name __pycache__ -prune -exec rm -rf {} +
