name: GPU

# Never on pull requests: a fork's code must not reach a self-hosted runner.
on:
  schedule:
    - cron: "43 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: gpu

jobs:
  nccl:
    name: NCCL repros
    if: vars.TORCHREPRO_GPU_RUNNER != ''
    runs-on: ${{ vars.TORCHREPRO_GPU_RUNNER }}
    timeout-minutes: 120
    steps:
      - name: Fail without a GPU, since the NCCL repros would only be skipped
        run: nvidia-smi --list-gpus
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: python -m pip install --quiet .
      - run: >-
          torchrepro run --profile gpu --backend nccl --json reports/gpu.json
          --junit reports/gpu.xml --markdown reports/gpu.md --html reports/gpu.html
      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('reports/*.md') != '' }}
        run: cat reports/*.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: gpu-report
          path: reports
