# Gates a repository's kernels on their verdicts and their speed, on a self-hosted AMD runner. Its
# python3 must have a ROCm build of torch. Copy this to .github/workflows/, and set the repository
# variable JUDGE_SOURCE to where pip finds kernelbench-amd: git+<its URL>@<a commit>.
name: kernels on ROCm

on: pull_request

permissions:
  contents: read

jobs:
  score:
    # A fork can rewrite this file, so also have GitHub hold its runs for approval.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, x64]
    timeout-minutes: 240
    steps:
      # The settings come from the base, so that a pull request cannot lower its own thresholds.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - name: Install the judge beside the runner's torch
        working-directory: ${{ runner.temp }}
        env:
          JUDGE_SOURCE: ${{ vars.JUDGE_SOURCE }}
        run: |
          python3 -m venv judge
          python3 -c 'import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])' \
            > "$(judge/bin/python -c 'import site; print(site.getsitepackages()[0])')/torch.pth"
          judge/bin/pip install "$JUDGE_SOURCE"
          echo "$PWD/judge/bin" >> "$GITHUB_PATH"
          judge/bin/kernelbench-amd doctor --target=rocm

      # On the same card as the pull request, minutes before it.
      - name: Score the base
        if: hashFiles('kernels/**') != ''
        run: |
          cp kernelbench.yaml "$RUNNER_TEMP/settings.yaml" || touch "$RUNNER_TEMP/settings.yaml"
          env -u GITHUB_ACTIONS -u GITHUB_STEP_SUMMARY kernelbench-amd score kernels -n 8 -q \
            --kb-target=rocm --kb-size=full --kb-config="$RUNNER_TEMP/settings.yaml" \
            --kb-results="$RUNNER_TEMP/runs/base" --tb=no || [ $? = 1 ]

      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Score the pull request
        run: |
          kernelbench-amd score kernels -n 8 \
            --kb-target=rocm --kb-size=full --kb-config="$RUNNER_TEMP/settings.yaml" \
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
          name: kernel-results-rocm
          path: ${{ runner.temp }}/runs
