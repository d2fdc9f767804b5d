"""Root-cause accuracy on traced pipelines with injected faults. See docs/figures.md."""
