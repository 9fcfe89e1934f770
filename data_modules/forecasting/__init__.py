"""Levels, trends and seasons of the series in a table with `data.time`. Networks and trees learn what they leave."""
