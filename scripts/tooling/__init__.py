"""What scripts/bench, scripts/campaign and scripts/regenerate-rules are made of."""
