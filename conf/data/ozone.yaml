name: ozone
description: >-
  Daily air quality in New York from May to September 1973 (New York State Department of Conservation and the National
  Weather Service). Ozone is in parts per billion, Solar.R in langleys, Wind in miles an hour and Temp in Fahrenheit.
target: Ozone
