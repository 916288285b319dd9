rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions may be named by tag. Any other needs a commit.
        actions/*: ref-pin
        "*": hash-pin
