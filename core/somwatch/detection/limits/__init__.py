"""Control charts of the residuals, and their limits."""
