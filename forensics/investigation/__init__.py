"""What models add to a diagnosis. Only `scheduling`, `experiments`, `reruns` and `probes` know Django."""
