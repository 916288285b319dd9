profiles:
  default:
    - {python: auto, torch: [2.4.0, 2.5], backend: [gloo, nccl]}
