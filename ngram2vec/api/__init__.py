"""The public functions. They accept paths or objects, and supply the default `Resources`."""
