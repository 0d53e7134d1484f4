"""The sources of training data. `regeneration.registry` names them."""
