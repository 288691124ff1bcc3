"""Networks to compare against."""
