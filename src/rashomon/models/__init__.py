"""Classifiers: their architectures and encoders, their tokens, and running, adapting and storing them."""

import os

# Read at MKL's first call. Its matrix products then round alike for any number of threads, so results
# do not depend on how many workers share the CPU.
os.environ.setdefault("MKL_CBWR", "AUTO,STRICT")
