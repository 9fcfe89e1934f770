name: tips
description: The 244 tips, in dollars, that one waiter recorded over a few months (Bryant and Smith, 1995).
target: tip
