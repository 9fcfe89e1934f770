"""State that belongs to the whole process, which in a Python call is the caller's."""

import threading

# Held while warning filters or a library's global settings are changed for a while. Without it, one thread could
# take another's temporary values for the caller's, and restore those.
GLOBAL_SETTINGS = threading.RLock()
