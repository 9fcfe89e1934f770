"""What the command line may do to its own process, and a Python call must not do to its caller's."""

# Keras imports these if it can, for features that tercet never uses.
hidden_from_keras: tuple[str, ...] = ()
