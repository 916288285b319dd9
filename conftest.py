pytest_plugins = ["torchrepro.pytest_plugin"]
