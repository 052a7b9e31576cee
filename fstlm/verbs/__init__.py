"""The public functions. Each coerces its arguments through `fstlm.api`, and makes one typed call."""
