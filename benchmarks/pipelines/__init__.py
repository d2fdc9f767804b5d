"""Root-cause accuracy on traced pipelines with injected faults. See docs/accuracy.md."""
