import gc
from importlib.util import find_spec

# AutoGluon does not install on every Python that the library supports.
if not find_spec("autogluon"):
    collect_ignore = ["integrations/tabular_pretrain_autogluon", "tests/autogluon_models"]

# The default of 700 objects sets off many collections that find nothing.
gc.set_threshold(50_000)


def pytest_collection_finish():
    """Or each full collection would walk through all that torch, Ray and AutoGluon import."""
    gc.freeze()
