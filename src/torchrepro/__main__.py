import sys

from torchrepro.cli import main

sys.exit(main())
