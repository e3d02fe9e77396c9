"""Real controllers, and the network namespace that contains them."""
