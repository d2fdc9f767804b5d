"""An exporter decides when spans leave the app; a destination, where they go. Import each from its own module."""
