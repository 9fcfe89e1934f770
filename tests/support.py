"""What tests in several folders share."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
REAL_DATA = ROOT.parent / "shared" / "data"
BACKENDS = ["numpy", "torch", "tensorflow"]

needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real test data is not here")
