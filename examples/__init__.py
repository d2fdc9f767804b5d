"""Two small traced apps for an imaginary bicycle shop, and a demo that runs them. Neither needs a model."""
