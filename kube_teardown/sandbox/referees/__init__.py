"""What the API servers saw, by which tests judge a teardown."""
