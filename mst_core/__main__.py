"""`python -m mst_core` is `mst`."""

import sys

from .cli.main import main

sys.exit(main())
