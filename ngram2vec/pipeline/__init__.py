"""The steps from a corpus to vectors, with their cache, their memory estimates and the bootstrap."""
