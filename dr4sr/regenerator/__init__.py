"""Mining, pairing, the regenerator and decoding."""
