"""What the wrappers for model clients load once tracing is on."""
