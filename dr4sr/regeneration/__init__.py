"""Mining, the regenerator, decoding, and the mixture of sources that a model trains on."""
