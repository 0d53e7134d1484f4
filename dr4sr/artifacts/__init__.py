"""Files that appear whole, and the time that it took to make them."""
