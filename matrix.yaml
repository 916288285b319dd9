# Each entry is a cross product of Pythons, torch versions and backends: see docs/reference/builds.md.
profiles:
  # Pinned, so that a new release cannot turn CI red.
  default:
    - {python: 3.8, torch: 1.8.1, backend: [gloo, nccl]}
    - {python: 3.10, torch: 2.0.1, backend: [gloo, nccl]}
    - {python: 3.12, torch: 2.3.1, backend: [gloo, nccl]}
    - {python: 3.12, torch: 2.16.0, backend: [gloo, nccl]}
  latest:
    - {python: auto, torch: latest, backend: [gloo, nccl]}
  # The last patch of every minor release, each on the newest Python that it supports.
  releases:
    - {python: auto, torch: minors, backend: [gloo, nccl]}
  # The NCCL teardown was reported around 2.3.1, and the newest torch has a rewritten backend.
  gpu:
    - {python: 3.12, torch: 2.3.1, backend: [nccl]}
    - {python: auto, torch: latest, backend: [nccl]}
  pythons:
    - {python: all, torch: latest, backend: [gloo, nccl]}
  nightly:
    - {python: auto, torch: nightly, source: nightly-cpu, backend: [gloo, nccl]}
