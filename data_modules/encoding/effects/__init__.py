"""Text, many levels and dates as a few numbers each: their effects in one sparse ridge regression on the target."""
