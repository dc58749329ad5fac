import os
import sys

# Both save much of the suite's time: no test has matrices large enough for threads to help, and
# each of its processes would compile the libraries again.
os.environ.setdefault("OMP_NUM_THREADS", "1")
sys.dont_write_bytecode = False
