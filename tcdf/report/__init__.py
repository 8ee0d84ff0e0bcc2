"""Each run's HTML page, and the store's index of them."""
