# make bench-simplify   race onnxsim on the cases and the benchmark models; ARGS goes to bench/simplify_race.py

BROWSER_PACKAGES = chromium-headless-shell fonts-dejavu-core

.PHONY: browser bench-simplify

test: browser

# Ubuntu has no such package. The tests of the model view then look for any Chromium, and are skipped without one.
browser:
	@scripts/install-packages $(BROWSER_PACKAGES) || echo "There is no Chromium to test the model view in."

bench-simplify: front-ends
	$(TOOLS)/pip install --quiet --disable-pip-version-check -r bench/requirements.txt
	$(WITH_RANVIER) bench/simplify_race.py $(ARGS)
