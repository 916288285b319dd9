profiles:
  default:
    - {python: 3.11, torch: [2.4.0, 2.5.0]}
