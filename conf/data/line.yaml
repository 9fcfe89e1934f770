name: line
description: Ten points near a line, few enough to check by hand.
target: y
