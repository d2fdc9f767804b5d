"""Did the step keep to the protocol? Errors, cut or broken output, invalid calls and loops."""
