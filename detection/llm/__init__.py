"""What models add to detection. Only `ledger`, `policy` and `services` know Django, and only `providers` litellm."""
