"""Loading and running torch models. Importing this package imports torch, so callers do it late."""

import os

# torch and oneDNN each keep a kernel for the last 1,024 shapes, and few of our batches share a shape. Those
# kernels pin the heap between them, which came to gigabytes. Both read their limit when they are first used.
for _variable in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
    os.environ.setdefault(_variable, "96")
