# Gates a repository's kernels on a runner with no GPU. Copy it to .github/workflows/, and set the
# repository variable JUDGE_SOURCE to where pip finds kernelbench-amd: git+<its URL>@<a commit>.
name: kernels

on: pull_request

permissions:
  contents: read

jobs:
  score:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      # The settings come from the base, so that a pull request cannot lower its own thresholds.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the judge
        working-directory: ${{ runner.temp }}
        env:
          JUDGE_SOURCE: ${{ vars.JUDGE_SOURCE }}
        run: |
          pip install uv
          uv pip install --system --torch-backend=cpu "$JUDGE_SOURCE"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kernelbench-amd
          key: kernelbench-amd-${{ vars.JUDGE_SOURCE }}

      - name: Score the base
        if: hashFiles('kernels/**') != ''
        run: |
          cp kernelbench.yaml "$RUNNER_TEMP/settings.yaml" || touch "$RUNNER_TEMP/settings.yaml"
          # Its failures are not this pull request's, so they get no annotation and fail nothing.
          env -u GITHUB_ACTIONS -u GITHUB_STEP_SUMMARY kernelbench-amd score kernels -n auto -q \
            --kb-target=cpu --kb-config="$RUNNER_TEMP/settings.yaml" \
            --kb-results="$RUNNER_TEMP/runs/base" --tb=no || [ $? = 1 ]

      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Score the pull request
        run: |
          kernelbench-amd score kernels -n auto \
            --kb-target=cpu --kb-config="$RUNNER_TEMP/settings.yaml" \
            --kb-results="$RUNNER_TEMP/runs/new" --junitxml="$RUNNER_TEMP/runs/junit.xml"
      - name: Look for regressions
        if: ${{ !cancelled() }}
        working-directory: ${{ runner.temp }}/runs
        run: |
          kernelbench-amd report . --out=report.html
          if [ -f base/results.jsonl ]; then
            kernelbench-amd compare base new --markdown="$GITHUB_STEP_SUMMARY"
          fi
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: kernel-results
          path: ${{ runner.temp }}/runs
