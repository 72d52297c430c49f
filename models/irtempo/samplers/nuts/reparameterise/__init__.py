"""Changes of variable that make the posterior look like a standard normal."""
